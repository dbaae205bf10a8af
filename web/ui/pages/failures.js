import { h } from "../dom.js";
import { count } from "../format.js";
import { searchList } from "../parts/search_list.js";
import { HISTORY, sectionView } from "../parts/sections.js";
import { pagesOf, tableOf } from "../parts/table.js";
import { badge, card, jobName, muted, nameLink, when } from "../parts/widgets.js";

/** @param {boolean} showsName @returns {import("../parts/table.js").Column<Failure>[]} */
const columns = (showsName) => [
  ["Status", ({ status }) => badge(status < 400 ? "cut off" : String(status), "bad"), "untitled"],
  ["Cause", (failure) => h("div", {}, showsName && nameLink(failure), muted(failure.detail)),
    "wide"],
  ["Job", ({ job }) => jobName(job)],
  ["Requests", ({ requests }) => count(requests), "number"],
  ["Last seen", (failure) => when(failure.last_seen), "number"],
];

/** False if no request for the URL has failed. @param {string} url @param {AbortSignal} signal */
export async function failuresCard(url, signal) {
  const table = await tableOf(columns(false), pagesOf("/failures", { url }, signal, 10), "");
  return table.querySelector("table") !== null && card("Failed requests", null, table);
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function failuresPage(visit) {
  const { element } = await searchList(visit, {
    page: "failures", path: "/failures", columns: columns(true), isLive: true,
    label: "Search failed requests", hint: "Search by name, URL, job or cause",
    ifEmpty: "No request has failed.", ifNoMatch: "No failed request matches.",
  });
  return sectionView(HISTORY, "failures", element);
}
