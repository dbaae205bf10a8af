import { h, route } from "../dom.js";
import { heading } from "./widgets.js";

/** Pages that share a tab, by their titles. */
export const OPERATE = { disk: "Disk use", hosts: "Outages", who: "Who had it", bans: "Bans" };
export const HISTORY = { events: "Events", failures: "Failed requests" };

/**
 * Links of which one is in force.
 * @param {string} label
 * @param {[string, string, boolean][]} links Each has a text, an address, and whether it is.
 */
export const segments = (label, links) => h("nav", { "class": "segments", "aria-label": label },
  ...links.map(([text, href, isCurrent]) =>
    h("a", { href, "aria-current": String(isCurrent) }, text)));

/**
 * One of the pages of a tab.
 * @template {string} Name
 * @param {Record<Name, string>} pages @param {Name} current @param {View["content"]} content
 * @returns {View}
 */
export function sectionView(pages, current, ...content) {
  const links = segments("Pages", Object.entries(pages).map(
    ([page, title]) => [String(title), route(page), page === current]));
  return { title: pages[current], content: [heading(pages[current], links), ...content] };
}

/**
 * A form that puts one value into the address of a page.
 * @param {string} page @param {string} name @param {string | null} value
 * @param {{ label: string, hint: string, verb: string }} words
 */
export function questionForm(page, name, value, { label, hint, verb }) {
  const box = h("input", {
    "value": value ?? "", "aria-label": label, "placeholder": hint, "required": true,
    "autocomplete": "off", "spellcheck": "false", "data-first": !value,
  });
  const form = h("form", { class: "search" }, box, h("button", {}, verb));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = route(page, { [name]: box.value.trim() });
  });
  return form;
}
