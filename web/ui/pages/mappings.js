import { get, post } from "../api.js";
import { fill, h, route, setText } from "../dom.js";
import { count, counted, size } from "../format.js";
import { pagesOf, tableOf } from "../parts/table.js";
import {
  badge, button, heading, linkButton, muted, notice, shortHash, urlLink,
} from "../parts/widgets.js";

/** @param {Mapping} mapping */
export const stateBadge = ({ state }) => ({
  stored: badge("stored", "good"), pending: badge("not stored"), failed: badge("failed", "bad"),
})[state];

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
        const finding = await post("/drift", { id }).catch((error) => {
          if (error.status !== 422) throw error;
          return { state: "failed" };
        });
        troubled += finding.state === "unchanged" || finding.acknowledged ? 0 : 1;
        known += finding.acknowledged ? 1 : 0;
        setText(progress, `Checked ${count(++checked)}. Leaving this page stops it.`);
      }
      cursor = page.next;
    } while (cursor);
  } finally {
    fill(place);
  }
  const summary = `Checked ${counted(checked, "mapping")}: `;
  const calm = known === 0 ? "upstream has the same bytes."
    : `nothing new, with ${counted(known, "dead link")} acknowledged.`;
  fill(place, troubled === 0 ? notice("good", summary + calm)
    : notice("warn", `${summary}${count(troubled)} changed or dead. `,
        h("a", { href: route("attention") }, "See what needs attention")));
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function mappingsPage({ signal }) {
  const table = await tableOf(/** @type {import("../parts/table.js").Column<Mapping>[]} */ ([
    ["URL", ({ url, note, error }) => h("div", {}, urlLink(url), muted(error ?? note)), "wide"],
    ["Held to", ({ sha256, commit }) => shortHash(sha256 ?? commit ?? "–"), "minor"],
    ["From", ({ origin }) => (origin === "file" ? "map file" : "API")],
    ["Size", (mapping) => (mapping.size === undefined ? "–" : size(mapping.size)), "number"],
    ["State", stateBadge, "untitled"],
  ]), pagesOf("/mappings", {}, signal),
  "There are no mappings yet. A mapped URL keeps giving the same bytes, whatever upstream does.");
  const outcome = h("div", { role: "status" });
  return {
    title: "Mappings",
    content: [
      heading("Mappings",
        table.querySelector("tr") && button("Check all for drift", () => checkAll(outcome, signal)),
        linkButton("Add a mapping", route("mapping"), "primary")),
      outcome,
      h("div", { class: "card" }, table),
    ],
  };
}
