import { h, route, setText } from "../dom.js";
import { count, counted, size } from "../format.js";
import { pagedTable, pagesOf } from "../parts/table.js";
import { badge, heading, linkButton, shortHash, urlLink, when } from "../parts/widgets.js";

const SORTS = { newest: "Newest", used: "Last used", size: "Largest", hits: "Most hits" };
const TYPING_PAUSE = 120;

/** @param {Artifact} artifact */
const nameCell = ({ url, sha256, current, mapped, private: isPrivate }) =>
  h("div", { class: "named" }, urlLink(url, current ? "" : sha256),
    mapped && badge("mapped", "info"), isPrivate && badge("private", "warn"),
    !current && badge("old"));

/** @param {Visit} visit @returns {Promise<View>} */
export async function artifactsPage({ query, signal }) {
  const box = h("input", {
    "id": "search", "type": "search", "value": query.get("q") ?? "", "data-first": true,
    "placeholder": "Search by URL or SHA-256", "aria-label": "Search artifacts",
    "autocomplete": "off", "spellcheck": "false",
  });
  const sort = h("select", { "aria-label": "Sort by" }, ...Object.entries(SORTS).map(
    ([value, label]) => h("option", { value, selected: value === query.get("sort") }, label)));
  const outcome = h("p", { class: "unseen", role: "status" });
  const table = pagedTable(/** @type {import("../parts/table.js").Column<Artifact>[]} */ ([
    ["URL", nameCell, "wide"],
    ["SHA-256", (artifact) => shortHash(artifact.sha256), "minor"],
    ["Size", (artifact) => size(artifact.size), "number"],
    ["Hits", (artifact) => count(artifact.hits), "number"],
    ["Last used", (artifact) => when(artifact.used_at), "number"],
  ]));

  async function search() {
    if (signal.aborted) return;
    const wanted = { q: box.value.trim(), sort: sort.value === "newest" ? "" : sort.value };
    history.replaceState(null, "", route("artifacts", wanted));
    const ifEmpty = wanted.q ? "No stored file matches. Every word must be in its URL."
      : h("span", {}, "Nothing is stored yet. ",
          h("a", { href: route("connect") }, "Connect a runner"));
    const page = await table.show(pagesOf("/artifacts", wanted, signal), ifEmpty);
    if (!page) return;
    setText(outcome, (page.next ? "More than " : "") + counted(page.items.length, "result"));
  }
  let timer = 0;
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_PAUSE);
  });
  sort.addEventListener("change", search);
  await search();
  return {
    title: "Artifacts",
    content: [
      heading("Artifacts", linkButton("Add a mapping", route("mapping"), "primary")),
      h("div", { class: "card" },
        h("div", { class: "search", role: "search" }, box, sort), outcome, table.element),
    ],
  };
}
