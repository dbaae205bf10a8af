import { get, mappingOf, post } from "../api.js";
import { h, reload, route } from "../dom.js";
import { ago, fileName, shellWord } from "../format.js";
import { checkUpstream } from "../parts/concerns.js";
import { diffOf } from "../parts/diff.js";
import {
  button, card, facts, failure, heading, later, muted, notice, snippet, toast, urlLink,
} from "../parts/widgets.js";

/** @typedef {{ mapping: Mapping, drift: Drift }} Change */

/** @param {Change} change */
const isPinnedInFile = ({ mapping }) => mapping.origin === "file" && mapping.pinned;

/** @param {Drift} drift */
const newCommit = (drift) => drift.detail.split(" ").at(-1);

/**
 * The mapped files that upstream's version needs beside it, and that have changed too. They move
 * with it, so that no job gets a new model with old weights.
 * @param {Change} change @param {AbortSignal} signal
 */
async function changedCompanions({ mapping: { url }, drift }, signal) {
  /** @type {Change[]} */
  const changes = [];
  if (!drift.upstream_sha256) return changes;
  /** @type {Page<{ url?: string }>} */
  const { items } = await get(
    `/blobs/${drift.upstream_sha256}/companions`, { url, name: fileName(url) }, signal);
  for (const companion of items) {
    const mapping = companion.url && await mappingOf(companion.url, signal);
    if (!mapping) continue;
    /** @type {Drift} */
    const finding = await post("/drift", { id: mapping.id });
    if (finding.state === "changed") changes.push({ mapping, drift: finding });
    if (finding.state === "gone" || finding.state === "unreachable") {
      throw new Error(`it needs ${mapping.url}, which is ${finding.state}; mend that first`);
    }
  }
  return changes;
}

/** @param {Change} change @param {AbortSignal} signal */
async function changeCard({ mapping, drift }, signal) {
  const { sha256: from, upstream_sha256: to } = drift;
  const changes = from && to ? await diffOf(from, to, signal).catch((error) => [
    notice("warn", "The two cannot be compared, since one of them is not stored."), failure(error),
  ]) : [muted("Files are not compared for a revision. Read the commits between these on the Hub.")];
  return card(fileName(mapping.url), muted(`checked ${ago(drift.checked_at)}`), facts([
    ["URL", urlLink(mapping.url)],
    ["Jobs get", h("code", {}, from ?? mapping.commit)],
    ["Upstream has", h("code", {}, to ?? newCommit(drift))],
    ["Note", mapping.note],
  ]), ...changes);
}

/** Accepts the very bytes that were shown: all of them, or none. @param {Change[]} changes */
async function accept(changes) {
  /** @type {Change[]} */
  const done = [];
  try {
    for (const change of changes) {
      const { mapping, drift } = change;
      await post("/acceptances", { id: mapping.id }, { sha256: drift.upstream_sha256 });
      done.push(change);
    }
  } catch (error) {
    for (const { mapping, drift } of done) {
      await post("/acceptances", { id: mapping.id }, { sha256: drift.sha256 });
      await post("/drift", { id: mapping.id }); // Accepting had closed its finding.
    }
    throw error;
  }
  toast("Accepted. Jobs get the new version from now on.");
  location.hash = route("artifact", { url: changes[0]?.mapping.url });
}

/** @param {Change[]} changes */
function acceptCard(changes) {
  const label = changes.length > 1 ? `Accept all ${changes.length} files` : "Accept this version";
  const undo = `modelmirror accept ${shellWord(changes[0]?.mapping.url ?? "")} --undo`;
  return card("Accept", null,
    h("p", {}, "The old version stays stored, and ", h("code", {}, undo), " brings it back."),
    h("div", { class: "controls" }, button(label, () => accept(changes), "primary")));
}

/** @param {Change[]} changes @param {AbortSignal} signal */
async function linesCard(changes, signal) {
  /** @type {Status} */
  const { map_file: file } = await get("/status", {}, signal);
  /** @type {{ old_line: string, new_line: string }[]} */
  const edits = await Promise.all(changes.map(({ mapping, drift }) => post(
    "/acceptances", { id: mapping.id }, { dry_run: "true", sha256: drift.upstream_sha256 })));
  const line = (/** @type {string} */ text) => h("code", {}, text);
  const command = ["modelmirror", "accept", changes[0]?.mapping.url ?? "", "--map", fileName(file)];
  return card("Lines to commit", null,
    h("p", {}, "The pin is in ", line(file), ", which the mirror never writes. ",
      "Commit this change to accept the new version:"),
    ...edits.map((edit) => h("div", { class: "edit" },
      h("del", {}, line(edit.old_line)), h("ins", {}, snippet(edit.new_line, "the new line")))),
    edits.some((edit) => edit.new_line.includes("=concealed-"))
    && notice("warn", "Secrets are concealed here. Keep the file's own values for them."),
    muted("Or, in a checkout, have whatever upstream has by then written in:"),
    snippet(command.map(shellWord).join(" "), "the command"));
}

/** @param {Change} change @param {AbortSignal} signal */
async function review(change, signal) {
  const changes = [change, ...await changedCompanions(change, signal)];
  const inFile = changes.filter(isPinnedInFile);
  const isMixed = inFile.length > 0 && inFile.length < changes.length;
  return [
    changes.length > 1 && notice("info", "These files belong together, so they move together."),
    ...await Promise.all(changes.map((each) => changeCard(each, signal))),
    inFile.length > 0 && await linesCard(inFile, signal),
    isMixed && notice("warn", "Only some of them are pinned in the map file. Pin the others there ",
      "too, so that one commit moves them all."),
    inFile.length === 0 && acceptCard(changes),
  ];
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function driftPage({ query, signal }) {
  const url = query.get("url");
  const mapping = url && await mappingOf(url, signal);
  if (!mapping) throw new Error("this URL is not mapped, so it cannot drift");
  /** @type {Drift | undefined} */
  const drift = (await get("/drift", { url }, signal)).items[0];
  const isOpen = drift?.state === "changed"
    && (mapping.commit ? mapping.commit !== newCommit(drift) : mapping.sha256 === drift.sha256);
  const title = "Review a drift";
  return {
    title,
    content: [
      heading(title, button("Check again", () => checkUpstream(mapping.id).then(reload))),
      isOpen && muted("Upstream has changed. Jobs keep the old version until you accept the new."),
      isOpen ? later(review({ mapping, drift }, signal), "Comparing the two versions…")
        : notice("good", "No drift is waiting for ", urlLink(mapping.url)),
    ],
  };
}
