import js from "@eslint/js";
import stylistic from "@stylistic/eslint-plugin";

export default [
  { ignores: ["ui/vendor/"] },
  js.configs.recommended,
  stylistic.configs.customize({
    quotes: "double", semi: true, arrowParens: true, braceStyle: "1tbs",
  }),
  {
    rules: {
      "no-undef": "off", // tsc knows the browser's names.
      "eqeqeq": "error",
      "prefer-const": "error",
      "no-shadow": "error",
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => (
          { property, message: "Foreign text must stay text: build elements with h()." })),
      ],
      "@stylistic/max-len": ["error", { code: 100 }],
      "@stylistic/quotes": ["error", "double", { avoidEscape: true }],
      "@stylistic/multiline-ternary": "off",
    },
  },
];
