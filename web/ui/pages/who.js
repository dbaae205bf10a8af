import { get } from "../api.js";
import { route } from "../dom.js";
import { count } from "../format.js";
import { OPERATE, questionForm, sectionView } from "../parts/sections.js";
import { pagesOf, placeKeepingTable, slicesOf, tableOf } from "../parts/table.js";
import {
  card, failure, jobName, linkButton, nameLink, shortHash, when,
} from "../parts/widgets.js";

export const NAME_HINT = "A SHA-256, a URL, hf://owner/name, an image or s3://bucket/key";

/** @type {import("../parts/table.js").Column<Use>[]} */
const COLUMNS = [
  ["Job", ({ job }) => jobName(job)],
  ["Asked for", (use) => nameLink(use), "wide"],
  ["Got", ({ sha256 }) => shortHash(sha256 ?? "–")],
  ["Requests", ({ requests }) => count(requests), "number"],
  ["First seen", (use) => when(use.first_seen), "number"],
  ["Last seen", (use) => when(use.last_seen), "number"],
];

/** @param {string} of @param {AbortSignal} signal */
async function answerCards(of, signal) {
  /** @type {{ name: string, urls: Named[] }} */
  const { name, urls } = await get("/uses", { of, limit: "1" }, signal);
  return [
    card("Jobs", linkButton("Ban it…", route("bans", { name }), "small"), await placeKeepingTable(
      COLUMNS, pagesOf("/uses", { of }, signal), "No job is on record as having had it.")),
    card("Known as", null, await tableOf(
      [["Name", (url) => nameLink(url), "wide"]], slicesOf(urls, 10), "No URL has had it.")),
  ];
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function whoPage({ query, signal }) {
  const of = query.get("of");
  const form = questionForm("who", "of", of,
    { label: "File or model", hint: NAME_HINT, verb: "Look up" });
  const answer = of ? await answerCards(of, signal).catch((error) => [failure(error)]) : [];
  return sectionView(OPERATE, "who", form, ...answer);
}
