import { call, get, post } from "../api.js";
import { h, reload, route } from "../dom.js";
import { counted, size } from "../format.js";
import { OPERATE, questionForm, sectionView } from "../parts/sections.js";
import { slicesOf, tableOf } from "../parts/table.js";
import {
  badge, button, card, confirmed, failure, muted, nameLink, notice, shortHash, toast, when,
} from "../parts/widgets.js";
import { NAME_HINT } from "./who.js";

/** @param {BannedFile} file */
function fateBadge(file) {
  if (file.refused_by_hash) return badge("refused under any URL", "bad");
  return file.removed ? badge("removed", "warn") : badge("stays");
}

/** @type {import("../parts/table.js").Column<BannedFile>[]} */
const FILE_COLUMNS = [
  ["Fate", fateBadge, "untitled"],
  ["Name", (file) => h("div", {}, ...file.urls.map((url) => nameLink(url)),
    file.other_urls.length > 0 && muted("It is also the file of:"),
    ...file.other_urls.map((url) => nameLink(url))), "wide"],
  ["SHA-256", ({ sha256 }) => shortHash(sha256), "minor"],
  ["Size", (file) => (file.size === null ? "–" : size(file.size)), "number"],
];

/** @param {string} title @param {Named[]} mappings */
const mappingTable = (title, mappings) => mappings.length > 0
  && tableOf([[title, (mapping) => nameLink(mapping), "wide"]], slicesOf(mappings, 10), "");

/** Shows what a ban would do, before it is made. @param {string} name */
async function previewOf(name) {
  /** @type {BanPlan} */
  const plan = await post("/bans", { name }, { dry_run: "true" });
  const reason = h("input", { "aria-label": "Reason", "placeholder": "Why? Jobs are told this." });
  const ban = async () => {
    const consequence = "Lifting the ban later does not bring back its files or its mappings.";
    if (!await confirmed(`Ban ${plan.name}?`, consequence, "Ban")) return;
    const { freed } = await post("/bans", { name, reason: reason.value.trim() });
    toast(`Banned, which freed ${size(freed)}.`);
    location.hash = route("bans");
  };
  return [
    await tableOf(FILE_COLUMNS, slicesOf(plan.files, 25),
      "No file of this name is known here. Check its spelling."),
    await mappingTable("Mappings that go", plan.removed_mappings),
    await mappingTable("Mappings that stay, and are refused", plan.refused_mappings),
    notice("info", `This frees ${size(plan.freed)}. `,
      h("a", { href: route("who", { of: name }) }, "See who has had it")),
    h("div", { class: "search" }, reason, button("Remove and ban", ban, "danger")),
  ];
}

/** @param {string} name @param {string} label */
function liftButton(name, label) {
  return button(label, async () => {
    if (!await confirmed(`Lift the ban on ${name}?`, "Jobs can fetch it again.", "Lift")) return;
    await call("DELETE", "/bans", { query: { name } });
    toast("The ban is lifted.");
    reload();
  }, "small");
}

/** @param {Ban} ban */
function banCell({ name, reason, hashes }) {
  const others = hashes.filter((hash) => hash !== name);
  return h("div", {}, h("a", { href: route("who", { of: name }) }, name), muted(reason),
    others.length > 0 && h("details", {},
      h("summary", {}, `${counted(others.length, "file")} refused under any URL`),
      ...others.map((hash) =>
        h("div", { class: "named" }, shortHash(hash), liftButton(hash, "Allow this file")))));
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function bansPage({ query, signal }) {
  const name = query.get("name");
  /** @type {Page<Ban>} */
  const { items } = await get("/bans", {}, signal);
  const form = questionForm("bans", "name", name,
    { label: "File or model", hint: NAME_HINT, verb: "Preview" });
  const preview = name ? await previewOf(name).catch((error) => [failure(error)]) : [];
  return sectionView(OPERATE, "bans",
    card("Remove a model and refuse it", null, form, ...preview),
    card("In force", null, await tableOf([
      ["Name", banCell, "wide"],
      ["Since", ({ time }) => when(time), "number"],
      ["Remedy", (ban) => liftButton(ban.name, "Lift the ban"), "number untitled"],
    ], slicesOf(items), "Nothing is banned.")));
}
