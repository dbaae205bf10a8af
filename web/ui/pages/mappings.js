import { get, post } from "../api.js";
import { fill, h, route, setText } from "../dom.js";
import { count, counted, size } from "../format.js";
import { searchList } from "../parts/search_list.js";
import {
  badge, button, heading, linkButton, muted, nameLink, notice, shortHash,
} from "../parts/widgets.js";

const STATES = {
  "": "All states", "stored": "Stored", "pending": "Not stored", "failed": "Failed",
  "changed": "Drifted", "dead": "Dead source", "banned": "Banned",
};

/** @param {Mapping} mapping */
export function stateBadges({ state, upstream, banned }) {
  if (banned) return badge("banned", "bad");
  const own = {
    stored: badge("stored", upstream ? "plain" : "good"),
    pending: badge("not stored"),
    failed: badge("failed", "bad"),
  }[state];
  return h("span", { class: "named" }, own,
    upstream && badge(upstream === "changed" ? "drifted" : "dead source", "warn"));
}

/** One at a time, to go easy on upstream. @param {HTMLElement} place @param {AbortSignal} signal */
async function checkAll(place, signal) {
  const progress = notice("info", "Checking…");
  fill(place, progress);
  let [checked, troubled, known] = [0, 0, 0];
  try {
    /** @type {string | null} */
    let cursor = null;
    do {
      /** @type {Page<Mapping>} */
      const page = await get("/mappings", { cursor, limit: "100" }, signal);
      for (const { id } of page.items) {
        if (signal.aborted) return;
        const finding = await post("/drift", { id }, { sources: "true" }).catch((error) => {
          if (error.status !== 422) throw error;
          return { state: "failed" };
        });
        const isDead = finding.state === "gone" || finding.state === "unreachable";
        const isKnown = isDead && (finding.acknowledged || finding.has_live_source);
        troubled += finding.state === "unchanged" || isKnown ? 0 : 1;
        known += isKnown ? 1 : 0;
        setText(progress, `Checked ${count(++checked)}. Leaving this page stops it.`);
      }
      cursor = page.next;
    } while (cursor);
  } finally {
    fill(place);
  }
  const summary = `Checked ${counted(checked, "mapping")}: `;
  const calm = known === 0 ? "upstream has the same bytes."
    : `nothing new, with ${counted(known, "dead link")} acknowledged or replaced.`;
  fill(place, troubled === 0 ? notice("good", summary + calm)
    : notice("warn", `${summary}${count(troubled)} changed or dead. `,
        h("a", { href: route("attention") }, "See what needs attention")));
}

/** @type {import("../parts/table.js").Column<Mapping>[]} */
const COLUMNS = [
  ["Name", (mapping) => h("div", {}, nameLink(mapping), muted(mapping.error ?? mapping.note)),
    "wide"],
  ["Held to", ({ sha256, commit }) => shortHash(sha256 ?? commit ?? "–"), "minor"],
  ["From", ({ origin }) => (origin === "file" ? "map file" : "API")],
  ["Size", (mapping) => (mapping.size === undefined ? "–" : size(mapping.size)), "number"],
  ["State", stateBadges, "untitled"],
];

/** @param {Visit} visit @returns {Promise<View>} */
export async function mappingsPage(visit) {
  /** @type {Status} */
  const status = await get("/status", {}, visit.signal);
  const list = await searchList(visit, {
    page: "mappings", path: "/mappings", always: { details: "true" }, columns: COLUMNS,
    menu: ["state", "State", STATES],
    label: "Search mappings", hint: "Search by name, URL, source, note or hash",
    ifEmpty: "There are no mappings yet. "
      + "A mapped URL keeps giving the same bytes, whatever upstream does.",
    ifNoMatch: "No mapping matches.",
  });
  const outcome = h("div", { role: "status" });
  const check = () => checkAll(outcome, visit.signal).then(list.refresh);
  return {
    title: "Mappings",
    content: [
      heading("Mappings", status.mappings > 0 && button("Check all for drift", check),
        linkButton("Add a mapping", route("mapping"), "primary")),
      outcome,
      list.element,
    ],
  };
}
