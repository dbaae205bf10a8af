import { call, get } from "../api.js";
import { h, reload, route } from "../dom.js";
import { count, counted, size } from "../format.js";
import { deleteStored } from "../parts/removal.js";
import { OPERATE, sectionView, segments } from "../parts/sections.js";
import { placeKeepingTable, pagesOf } from "../parts/table.js";
import {
  button, card, confirmed, facts, muted, nameLink, shortHash, toast, when,
} from "../parts/widgets.js";

const GROUPINGS = { model: "By model", host: "By host", job: "By job", file: "By file" };

/** @param {"abandoned" | "damaged"} kind @param {number} bytes @param {string} consequence */
function leftovers(kind, bytes, consequence) {
  const discard = async () => {
    if (!await confirmed(`Discard ${size(bytes)}?`, consequence, "Discard")) return;
    toast(`Discarded, which freed ${size((await call("DELETE", `/disk/${kind}`)).freed)}.`);
    reload();
  };
  const control = button("Discard", discard, "small");
  control.setAttribute("aria-label", `Discard the ${kind} files`);
  return bytes > 0 && h("div", { class: "named" }, size(bytes), control);
}

/** @param {DiskTotals} store */
const totalsCard = (store) => card("On the disk", null, facts([
  ["Stored", `${size(store.bytes)} in ${counted(store.files, "file")}`],
  ["Running downloads", store.running_bytes > 0 && size(store.running_bytes)],
  ["Failed downloads", leftovers("abandoned", store.abandoned_bytes,
    "These downloads then start again from their first byte.")],
  ["Damaged copies", leftovers("damaged", store.damaged_bytes,
    "If upstream has lost a file, its damaged copy is all that is left of it.")],
  ["Catalog", size(store.catalog_bytes)],
  ["Limit", store.max_size !== null && size(store.max_size)],
]));

/** A file that no URL leads to has no page of its own. @param {DiskGroup} file */
function fileCell(file) {
  if (file.url) return nameLink(file, file.name);
  const remove = async () => {
    const consequence = "It was uploaded or its URL was removed, so it cannot be fetched again.";
    if (await deleteStored("Delete this file?", consequence, { sha256: file.name })) reload();
  };
  return h("div", { class: "named" }, shortHash(file.name), muted("no URL"),
    file.mapped_bytes === 0 && button("Delete", remove, "small"));
}

/** A group leads to what it is made of. @param {string} by @param {DiskGroup} group */
function groupCell(by, group) {
  if (by === "file") return fileCell(group);
  const next = by === "model" || !group.name ? "file" : "model";
  return h("a", { href: route("disk", { by: next, in: by, name: group.name }) },
    group.name || (by === "job" ? "No named job" : "No URL"));
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function diskPage({ query, signal }) {
  const by = Object.keys(GROUPINGS).find((each) => each === query.get("by")) ?? "model";
  const within = ["host", "model", "job"].find((each) => each === query.get("in"));
  const name = query.get("name") ?? "";
  // An empty name must reach the mirror, and pagesOf() would drop it.
  const filter = within ? { [within]: name || " " } : {};
  /** @type {[{ store: DiskTotals }, HTMLElement]} */
  const [{ store }, table] = await Promise.all([
    get("/disk", { limit: "1" }, signal),
    placeKeepingTable(/** @type {import("../parts/table.js").Column<DiskGroup>[]} */ ([
      ["Name", (group) => groupCell(by, group), "wide"],
      ["Size", (group) => size(group.bytes), "number"],
      ["Only here", (group) => size(group.own_bytes), "number"],
      ["Mapped", (group) => size(group.mapped_bytes), "number"],
      ["Files", (group) => count(group.files), "number"],
      ["Last used", (group) => when(group.used_at), "number"],
    ]), pagesOf("/disk", { by, ...filter }, signal), "Nothing is stored."),
  ]);
  const groupings = segments("Grouping", Object.entries(GROUPINGS).map(
    ([each, text]) => [text, route("disk", { by: each, in: within, name }), each === by]));
  return sectionView(OPERATE, "disk", totalsCard(store), card("Stored files", groupings,
    within && muted(`Only the files ${name ? `of the ${within} ${name}` : `with no ${within}`}. `,
      h("a", { href: route("disk", { by }) }, "Show all")),
    table,
    muted("A file counts in each row that has it. Mapped files leave only for a bucket.")));
}
