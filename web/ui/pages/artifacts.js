import { h, route } from "../dom.js";
import { count, size } from "../format.js";
import { searchList } from "../parts/search_list.js";
import { badge, heading, linkButton, nameLink, shortHash, when } from "../parts/widgets.js";

const SORTS = { "": "Newest", "used": "Last used", "size": "Largest", "hits": "Most hits" };

/** @param {Artifact} artifact */
const nameCell = (artifact) => h("div", { class: "named" },
  nameLink(artifact, artifact.current ? "" : artifact.sha256),
  (artifact.mapped || artifact.kept) && badge(artifact.mapped ? "mapped" : "kept", "info"),
  artifact.private && badge("private", "warn"), !artifact.current && badge("old"));

/** @type {import("../parts/table.js").Column<Artifact>[]} */
const COLUMNS = [
  ["Name", nameCell, "wide"],
  ["SHA-256", (artifact) => shortHash(artifact.sha256), "minor"],
  ["Size", (artifact) => size(artifact.size), "number"],
  ["Hits", (artifact) => count(artifact.hits), "number"],
  ["Last used", (artifact) => when(artifact.used_at), "number"],
];

/** @param {Visit} visit @returns {Promise<View>} */
export async function artifactsPage(visit) {
  const { element } = await searchList(visit, {
    page: "artifacts", path: "/artifacts", columns: COLUMNS, menu: ["sort", "Sort by", SORTS],
    label: "Search artifacts", hint: "Search by name, URL or SHA-256",
    ifEmpty: h("span", {}, "Nothing is stored yet. ",
      h("a", { href: route("connect") }, "Connect a runner")),
    ifNoMatch: "No stored file matches. Every word must be in its URL.",
  });
  const add = linkButton("Add a mapping", route("mapping"), "primary");
  return { title: "Artifacts", content: [heading("Artifacts", add), element] };
}
