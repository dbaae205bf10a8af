import { messageOf } from "../api.js";
import { byId, fill, h, route } from "../dom.js";
import { ago, date, splitUrl } from "../format.js";

/** @typedef {import("../dom.js").Child} Child */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/** @param {string} title @param {...Child} controls */
export const heading = (title, ...controls) => h("div", { class: "heading" },
  h("h1", { tabindex: "-1" }, title), h("div", { class: "controls" }, ...controls));

/** @param {string} title @param {Child} aside @param {...Child} children */
export const card = (title, aside, ...children) => h("section",
  { "class": "card", "aria-label": title },
  h("header", {}, h("h2", { tabindex: "-1" }, title), aside), ...children);

/** @param {string} text @param {Tone} tone */
export const badge = (text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);

/** @param {Tone} tone @param {...Child} children */
export const notice = (tone, ...children) => h("p", { class: `notice ${tone}` }, ...children);

/** @param {unknown} error */
export const failure = (error) => h("p", { class: "notice bad", role: "alert" }, messageOf(error));

/** @param {...Child} children */
export const muted = (...children) => h("p", { class: "muted" }, ...children);

/** @param {...Child} children */
export const nothing = (...children) => h("p", { class: "nothing" }, ...children);

/** @param {string} time */
export const when = (time) => h("time", { datetime: time, title: date(time) }, ago(time));

/** @param {string} sha256 */
export const shortHash = (sha256) => h("code", { title: sha256 }, sha256.slice(0, 12));

/** @param {string} job */
export const jobName = (job) => job || muted("no name given");

/** A link to the page of a URL, never to the URL itself. @param {Named} item */
export function nameLink({ url, label }, sha256 = "") {
  if (!/^(https?|hf):\/\//.test(url)) return h("span", { class: "url" }, url);
  const [folder, name] = splitUrl(label.name);
  return h("a", { class: "url", href: route("artifact", { url, sha256 }), title: url },
    h("span", {}, folder), h("b", {}, name), label.part && h("small", {}, ` ${label.part}`));
}

/** @param {string} text @param {Tone} tone */
export function toast(text, tone = "good") {
  const close = h("button", { "class": "quiet", "type": "button", "aria-label": "Close" }, "×");
  const element = h("div", { class: `toast ${tone}` }, h("span", {}, text), close);
  close.addEventListener("click", () => element.remove());
  // A failure stays until it has been read.
  if (tone !== "bad") setTimeout(() => element.remove(), 6000);
  fill(byId("toasts"), element);
}

/**
 * Runs an action unless the control's last one is still running. The control is not disabled, as
 * that would drop the focus.
 * @param {HTMLElement} control @param {() => unknown} action
 */
export async function whileBusy(control, action) {
  if (control.hasAttribute("aria-disabled")) return;
  control.setAttribute("aria-disabled", "true");
  try {
    await action();
  } finally {
    control.removeAttribute("aria-disabled");
  }
}

/** @param {string} label @param {() => unknown} action @param {string} [look] */
export function button(label, action, look) {
  const element = h("button", { type: "button", class: look }, label);
  element.addEventListener("click", () => {
    whileBusy(element, action).catch((error) => toast(messageOf(error), "bad"));
  });
  return element;
}

/** @param {string} label @param {string} href */
export const linkButton = (label, href, look = "") =>
  h("a", { class: `button ${look}`, href }, label);

/**
 * @param {string} question @param {string} consequence @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(question, consequence, verb) {
  const dialog = h("dialog", { "aria-label": question });
  fill(dialog, h("h2", {}, question), h("p", {}, consequence), h("div", { class: "controls" },
    button("Cancel", () => dialog.close()), button(verb, () => dialog.close("yes"), "danger")));
  byId("main").append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  }));
}

/** Text to be taken elsewhere. @param {string} text @param {string} what */
export function snippet(text, what) {
  const code = h("code", {}, text);
  const copy = button("Copy", async () => {
    // Over plain HTTP there is no navigator.clipboard, but on loopback.
    if (isSecureContext) {
      await navigator.clipboard.writeText(text);
    } else {
      getSelection()?.selectAllChildren(code);
      if (!document.execCommand("copy")) throw new Error("copy the selected text by hand");
    }
    toast(`Copied ${what}.`);
  }, "quiet small");
  copy.setAttribute("aria-label", `Copy ${what}`);
  return h("div", { class: "snippet" }, code, copy);
}

/** Those without a value are left out. @param {[string, Child][]} pairs */
export const facts = (pairs) => h("dl", { class: "facts" }, ...pairs.flatMap(
  ([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])));

/** A place that shows what a slow call gives, or why it failed. @param {Promise<Child[]>} load */
export function later(load, waiting = "Loading…") {
  const place = h("div", { "class": "stack", "aria-busy": "true" }, nothing(waiting));
  load.catch((error) => [failure(error)]).then((children) => {
    fill(place, ...children);
    place.removeAttribute("aria-busy");
  });
  return place;
}
