import { h } from "../dom.js";
import { pagesOf, tableOf } from "../parts/table.js";
import { badge, heading, muted, urlLink, when } from "../parts/widgets.js";

/** @type {Record<string, import("../parts/widgets.js").Tone>} */
const TONES = {
  fill_failed: "bad", damaged: "bad", map_broken: "bad", mismatch: "bad",
  drift: "warn", changed: "warn", wrong_source: "warn", bypass: "warn",
  accepted: "good", mapping_added: "good",
};

/** @param {AbortSignal} signal @param {string} [url] Only that URL's. */
export const eventTable = (signal, url) => tableOf(
  /** @type {import("../parts/table.js").Column<MirrorEvent>[]} */ ([
    ["Event", ({ kind }) => badge(kind.replaceAll("_", " "), TONES[kind]), "untitled"],
    ["Detail", (event) => h("div", {}, !url && event.url && urlLink(event.url),
      muted(event.detail)), "wide"],
    ["When", ({ time }) => when(time), "number untitled"],
  ]), pagesOf("/events", { url }, signal, url ? 10 : 50), "Nothing has happened yet.");

/** @param {Visit} visit @returns {Promise<View>} */
export async function eventsPage({ signal }) {
  const table = await eventTable(signal);
  return { title: "Events", content: [heading("Events"), h("div", { class: "card" }, table)] };
}
