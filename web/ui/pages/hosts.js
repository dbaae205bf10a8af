import { h, route } from "../dom.js";
import { count } from "../format.js";
import { OPERATE, questionForm, sectionView } from "../parts/sections.js";
import { pagesOf, placeKeepingTable } from "../parts/table.js";
import { badge, card, muted, nameLink, when } from "../parts/widgets.js";

const JOBS_NAMED = 5;

/** @type {Record<Verdict, [string, import("../parts/widgets.js").Tone]>} */
const VERDICTS = {
  breaks: ["Breaks", "bad"],
  cached: ["Cached", "warn"],
  only_copy: ["Only copy", "info"],
  survives: ["Survives", "good"],
};

const WORST_FIRST = /** @type {Verdict[]} */ (Object.keys(VERDICTS));

/** @typedef {import("../parts/table.js").Column<HostTally>} TallyColumn */

/** @param {Verdict} verdict @returns {TallyColumn} */
function tallyColumn(verdict) {
  const [title, tone] = VERDICTS[verdict];
  return [title, (host) => (host[verdict] > 0 ? badge(count(host[verdict]), tone) : "0"), "number"];
}

/** @param {AbortSignal} signal */
const hostTable = (signal) => placeKeepingTable(/** @type {TallyColumn[]} */ ([
  ["Host", ({ host }) => h("a", { href: route("hosts", { host }) }, host), "wide"],
  ...WORST_FIRST.map(tallyColumn),
]), pagesOf("/outage", {}, signal), "Nothing is mapped, and no job has asked for anything.");

/** @param {string[]} jobs */
function jobsText(jobs) {
  const rest = jobs.length - JOBS_NAMED;
  const names = jobs.slice(0, JOBS_NAMED).map((job) => job || "no name given").join(", ");
  return `Jobs: ${names}${rest > 0 ? ` and ${count(rest)} more` : ""}`;
}

/** @param {string} host @param {AbortSignal} signal */
const findingTable = (host, signal) => placeKeepingTable(
  /** @type {import("../parts/table.js").Column<OutageFinding>[]} */ ([
    ["Verdict", ({ verdict }) => badge(...VERDICTS[verdict]), "untitled"],
    ["Name", (finding) => h("div", {}, nameLink(finding), muted(finding.reason),
      finding.jobs.length > 0 && muted(jobsText(finding.jobs))), "wide"],
    ["Last used", ({ used_at: time }) => (time ? when(time) : "never"), "number"],
  ]), pagesOf("/outage", { host }, signal), "No mapping and no recorded request depends on it.");

/** @param {Visit} visit @returns {Promise<View>} */
export async function hostsPage({ query, signal }) {
  const host = query.get("host");
  const form = questionForm("hosts", "host", host,
    { label: "Host", hint: "A host, such as huggingface.co", verb: "Show" });
  return sectionView(OPERATE, "hosts", card(`If ${host ?? "a host"} died today`, null, form,
    await (host ? findingTable(host, signal) : hostTable(signal))));
}
