import { h } from "../dom.js";
import { searchList } from "../parts/search_list.js";
import { HISTORY, sectionView } from "../parts/sections.js";
import { pagesOf, tableOf } from "../parts/table.js";
import { badge, muted, nameLink, when } from "../parts/widgets.js";

/** @type {Record<string, import("../parts/widgets.js").Tone>} */
const TONES = {
  fill_failed: "bad", damaged: "bad", map_broken: "bad", mismatch: "bad",
  drift: "warn", changed: "warn", wrong_source: "warn", banned: "warn",
  accepted: "good", mapping_added: "good",
};

/** @param {string} kind */
const wordsOf = (kind) => kind.replaceAll("_", " ");

/** @param {boolean} showsName @returns {import("../parts/table.js").Column<MirrorEvent>[]} */
const columns = (showsName) => [
  ["Event", ({ kind }) => badge(wordsOf(kind), TONES[kind]), "untitled"],
  ["Detail", (event) => h("div", {}, showsName && event.url && nameLink(event),
    muted(event.detail)), "wide"],
  ["When", ({ time }) => when(time), "number untitled"],
];

/** @param {string} url @param {AbortSignal} signal */
export const eventTable = (url, signal) =>
  tableOf(columns(false), pagesOf("/events", { url }, signal, 10), "Nothing has happened yet.");

/** @param {Visit} visit @returns {Promise<View>} */
export async function eventsPage(visit) {
  const kinds = Object.fromEntries(Object.keys(TONES).sort().map((kind) => [kind, wordsOf(kind)]));
  const { element } = await searchList(visit, {
    page: "events", path: "/events", columns: columns(true), isLive: true,
    menu: ["kind", "Kind", { "": "All kinds", ...kinds }],
    label: "Search events", hint: "Search by name, URL or detail",
    ifEmpty: "Nothing has happened yet.", ifNoMatch: "No event matches.",
  });
  return sectionView(HISTORY, "events", element);
}
