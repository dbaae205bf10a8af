import { get, mappingOf, post } from "../api.js";
import { h, reload, route } from "../dom.js";
import { ago, fileName, shellWord, size, titleOf } from "../format.js";
import { checkUpstream } from "../parts/concerns.js";
import { diffOf } from "../parts/diff.js";
import { slicesOf, tableOf } from "../parts/table.js";
import {
  badge, button, card, facts, failure, heading, later, muted, nameLink, notice, snippet, toast,
} from "../parts/widgets.js";

/** @param {Drift} drift */
const newCommit = (drift) => drift.detail.split(" ").at(-1);

/** Whether the mapping has moved since it was checked. @param {Drift} drift @param {Mapping} now */
export const isOutdated = (drift, now) => drift.state === "changed"
  && (now.commit ? now.commit === newCommit(drift) : now.sha256 !== drift.sha256);

/** @param {Move} move */
const isChange = (move) =>
  move.sha256 !== move.previous_sha256 || move.commit !== move.previous_commit;

/** @param {ChangedFile[] | null | undefined} files */
async function changedFiles(files) {
  if (!files) return muted("The Hub does not say which files have changed.");
  return tableOf([
    ["Change", ({ change }) => badge(change), "untitled"],
    ["File", ({ path }) => h("code", {}, path), "wide"],
    ["Size", (file) => (typeof file.size === "number" ? size(file.size) : "–"), "number"],
  ], slicesOf(files, 25), "No file has changed.");
}

/** @param {Move} move @param {AbortSignal} signal */
async function changesOf({ commit, changed_files: files, previous_sha256: from, sha256 }, signal) {
  if (commit) return [await changedFiles(files)];
  if (!from || !sha256) return [];
  return diffOf(from, sha256, signal).catch((error) => [
    notice("warn", "The two cannot be compared, since one of them is not stored."), failure(error),
  ]);
}

/** @param {Move} move @param {string | undefined} note @param {AbortSignal} signal */
async function changeCard(move, note, signal) {
  return card(titleOf(move.label), !move.old_line && badge("not mapped yet"), facts([
    ["Name", nameLink(move)],
    ["Jobs get", h("code", {}, move.previous_sha256 ?? move.previous_commit ?? "nothing yet")],
    ["Upstream has", h("code", {}, move.sha256 ?? move.commit)],
    ["Note", note],
  ]), ...await changesOf(move, signal));
}

/** The other lines of the map that follow the new version. @param {Plan} plan */
async function dependentsCard({ added_lines: added, removed }) {
  const lines = [...added, ...removed];
  return lines.length > 0 && card("Mappings that follow", null, await tableOf([
    ["Change", (line) => ("new_line" in line ? badge("added", "good") : badge("removed", "bad")),
      "untitled"],
    ["Name", (line) => nameLink(line), "wide"],
  ], slicesOf(lines, 25), ""));
}

/** Accepts the very bytes that were shown, at once. @param {string} id @param {Plan} plan */
async function accept(id, { url, sha256, commit, also }) {
  const companions = Object.fromEntries(also.map((move) => [move.url, move.sha256]));
  await post("/acceptances", { id, with: companions }, { sha256, commit });
  toast("Accepted. Jobs get the new version from now on.");
  location.hash = route("artifact", { url });
}

/** @param {Mapping} mapping @param {Plan} plan @param {number} count */
function acceptCard({ id, url, state, reply }, plan, count) {
  const label = count > 1 ? `Accept all ${count} files` : "Accept this version";
  const undo = h("code", {}, `modelmirror accept ${shellWord(url)} --undo`);
  /** @type {import("../dom.js").Child[]} */
  let wayBack = ["The old version stays stored, and ", undo, " brings it back."];
  if (state !== "stored") {
    wayBack = ["The old version is not stored, so there may be no way back to it."];
  }
  if (reply) wayBack = ["Only the map or the bundle that has the old reply brings it back."];
  return card("Accept", null,
    h("p", {}, ...wayBack),
    h("div", { class: "controls" }, button(label, () => accept(id, plan), "primary")));
}

/** @param {Plan} plan @param {Move[]} changes @param {AbortSignal} signal */
async function linesCard(plan, changes, signal) {
  /** @type {Status} */
  const { map_file: file } = await get("/status", {}, signal);
  /** @type {{ old_line?: string | null, new_line?: string }[]} */
  const edits = [...changes, ...plan.added_lines, ...plan.removed];
  const line = (/** @type {string} */ text) => h("code", {}, text);
  const command = ["modelmirror", "accept", plan.url, "--map", fileName(file)];
  return card("Lines to commit", null,
    h("p", {}, "The pin is in ", line(file), ", which the mirror never writes. ",
      "Commit this change to accept the new version:"),
    ...edits.map((edit) => h("div", { class: "edit" },
      edit.old_line && h("del", {}, line(edit.old_line)),
      edit.new_line && h("ins", {}, snippet(edit.new_line, "the new line")))),
    edits.some((edit) => edit.new_line?.includes("=concealed-"))
    && notice("warn", "Secrets are concealed here. Keep the file's own values for them."),
    muted("Or, in a checkout, have whatever upstream has by then written in:"),
    snippet(command.map(shellWord).join(" "), "the command"));
}

/** @param {Mapping} mapping @param {Drift} drift @param {AbortSignal} signal */
async function review(mapping, drift, signal) {
  const choice = mapping.commit ? { commit: newCommit(drift) } : { sha256: drift.upstream_sha256 };
  /** @type {Plan} */
  const plan = await post("/acceptances", { id: mapping.id }, { dry_run: "true", ...choice });
  const changes = [plan, ...plan.also].filter(isChange);
  // The list of a revision's changed files speaks for the pins of those files.
  const shown = mapping.commit ? [plan] : changes;
  const inFile = shown.filter((move) => move.pinned_in_file);
  const isMixed = inFile.length > 0 && inFile.length < shown.length;
  return [
    shown.length > 1 && notice("info", "These files belong together, so they move together."),
    ...await Promise.all(
      shown.map((move) => changeCard(move, move === plan ? mapping.note : undefined, signal))),
    await dependentsCard(plan),
    inFile.length > 0 && await linesCard(plan, changes, signal),
    isMixed && notice("warn", "Only some of them are pinned in the map file. Pin the others there ",
      "too, so that one commit moves them all."),
    inFile.length === 0 && acceptCard(mapping, plan, shown.length),
  ];
}

/** @param {Mapping} mapping @param {Drift | undefined} drift @param {AbortSignal} signal */
function findings(mapping, drift, signal) {
  if (drift?.state === "gone" || drift?.state === "unreachable") {
    return [notice("warn", nameLink(mapping), ` is ${drift.state}: ${drift.detail}`)];
  }
  if (drift?.state !== "changed" || isOutdated(drift, mapping)) {
    return [notice("good", "No drift is waiting for ", nameLink(mapping))];
  }
  const refused = (/** @type {unknown} */ error) => [
    notice("warn", "This cannot be accepted now."), failure(error)];
  return [
    muted(`Upstream had changed when it was checked ${ago(drift.checked_at)}. `,
      "Jobs keep the old version until you accept the new."),
    later(review(mapping, drift, signal).catch(refused), "Comparing the two versions…"),
  ];
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function driftPage({ query, signal }) {
  const url = query.get("url");
  const mapping = url && await mappingOf(url, signal);
  if (!mapping) throw new Error("this URL is not mapped, so it cannot drift");
  /** @type {Drift | undefined} */
  const drift = (await get("/drift", { url }, signal)).items[0];
  const title = "Review a drift";
  return {
    title,
    content: [
      heading(title, button("Check again", () => checkUpstream(mapping.id).then(reload))),
      ...findings(mapping, drift, signal),
    ],
  };
}
