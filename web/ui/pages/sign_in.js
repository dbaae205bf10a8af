import { ApiError, signIn, wasTokenRefused } from "../api.js";
import { fill, h, reload } from "../dom.js";
import { failure, muted, snippet, whileBusy } from "../parts/widgets.js";

/** @returns {Promise<View>} */
export async function signInPage() {
  const token = h("input", {
    "id": "token", "type": "password", "required": true, "autocomplete": "current-password",
    "data-first": true,
  });
  const remembers = h("input", { type: "checkbox" });
  const submit = h("button", { class: "primary" }, "Sign in");
  const trouble = h("div", {}, wasTokenRefused
    && failure("The mirror no longer takes the token that you signed in with. It has changed."));
  const form = h("form", { class: "card sign-in" },
    h("h1", { tabindex: "-1" }, "Sign in"),
    h("div", { class: "field" }, h("label", { for: "token" }, "Admin token"), token),
    trouble,
    h("label", { class: "check" }, remembers, "Stay signed in on this browser"),
    submit,
    h("hr"),
    muted("The mirror made the token at its first start. On its machine, run:"),
    snippet("cat ~/.local/share/modelmirror/admin.token", "the command"),
    muted("The file is in the data folder, which is ", h("code", {}, "/var/lib/modelmirror"),
      " for the Debian package. ", h("code", {}, "MODELMIRROR_ADMIN_TOKEN"), " overrides it."));

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    whileBusy(submit, () => signIn(token.value.trim(), remembers.checked).then(reload, (error) => {
      const isWrong = error instanceof ApiError && error.status === 401;
      fill(trouble, failure(isWrong ? "That is not this mirror's admin token." : error));
      token.select();
    }));
  });
  return { title: "Sign in", content: [form] };
}
