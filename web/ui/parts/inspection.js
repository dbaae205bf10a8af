import { get } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { pagedTable, slicesOf, tableOf } from "./table.js";
import { badge, facts, notice, nothing } from "./widgets.js";

// Those that the page shows in another way.
const SHOWN_APART = new Set([
  "format", "verdict", "problems", "inputs", "outputs", "columns", "tensors", "size", "sha256",
  "url", "tensor_count", "unusual_imports"]);
const MAX_FACTS = 100;
const MAX_VALUE = 500;

/** @param {string} title @returns {import("./table.js").Column<Tensor>[]} */
const columnsFor = (title) => [
  [title, ({ name }) => h("code", {}, name), "wide"],
  ["Type", ({ type }) => type],
  ["Shape", ({ shape }) => (shape ? `[${shape.map((side) => side ?? "?").join(", ")}]` : "any")],
];

/** @param {unknown} value @returns {import("../dom.js").Child} */
function factOf(value) {
  if (value === null || typeof value !== "object") {
    const text = String(value ?? "");
    return text.length > MAX_VALUE ? `${text.slice(0, MAX_VALUE)}…` : text;
  }
  if (Array.isArray(value)) {
    const words = value.map((item) => (typeof item === "string" ? item : JSON.stringify(item)));
    return factOf(words.join(", "));
  }
  const entries = Object.entries(value);
  const rest = entries.length - MAX_FACTS;
  return entries.length > 0 && facts([
    ...entries.slice(0, MAX_FACTS).map(factPair), ["…", rest > 0 && `${count(rest)} more`]]);
}

/** @param {[string, unknown]} entry @returns {[string, import("../dom.js").Child]} */
const factPair = ([name, value]) => [name || "(default)", factOf(value)];

/** @param {Tensor[]} tensors */
async function tensorTable(tensors) {
  const table = pagedTable(columnsFor(`Tensor (${count(tensors.length)})`));
  const filter = h("input", {
    "type": "search", "placeholder": "Filter tensors", "aria-label": "Filter tensors",
  });
  const show = () => {
    const word = filter.value.toLowerCase();
    const found = tensors.filter(({ name }) => name.toLowerCase().includes(word));
    return table.show(slicesOf(found, 15), "No tensor has such a name.");
  };
  filter.addEventListener("input", show);
  await show();
  return [tensors.length > 15 && filter, table.element];
}

/** What `inspect` finds in a stored file. @param {Artifact} version @param {AbortSignal} signal */
export async function inspectionOf({ sha256, url }, signal) {
  /** @type {Inspection} */
  const report = await get(`/blobs/${sha256}/inspect`, { url }, signal);
  if (report.format === "unknown" && report.problems.length === 0) {
    return [nothing("This is not a format that the mirror can read.")];
  }
  const tone = /** @type {const} */ ({ valid: "good", invalid: "bad", unchecked: "plain" });
  const ports = Object.entries(
    { Input: report.inputs, Output: report.outputs, Column: report.columns },
  ).map(([title, items]) => items?.[0] && tableOf(columnsFor(title), slicesOf(items, 15), ""));
  const others = Object.entries(report).filter(([name]) => !SHOWN_APART.has(name));
  const imports = Array.isArray(report.unusual_imports) ? report.unusual_imports : [];
  return [
    imports.length > 0
    && notice("warn", `Loading this runs a pickle with unusual imports: ${imports.join(", ")}`),
    ...report.problems.map((text) => notice(report.verdict === "invalid" ? "bad" : "warn", text)),
    facts([
      ["Format", h("span", {}, `${report.format} `, badge(report.verdict, tone[report.verdict]))],
      ...others.map(([name, value]) => factPair(
        [name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase()), value])),
    ]),
    ...await Promise.all(ports),
    ...(report.tensors.length > 0 ? await tensorTable(report.tensors) : []),
  ];
}
