import { call, get, mappingOf, post } from "../api.js";
import { fill, h, reload, route } from "../dom.js";
import { ago, count, fileName, isConcealed, shellWord, size, titleOf } from "../format.js";
import { checkUpstream, concernsCard } from "../parts/concerns.js";
import { diffOf } from "../parts/diff.js";
import { fillsCard } from "../parts/fills.js";
import { inspectionOf } from "../parts/inspection.js";
import { deleteStored } from "../parts/removal.js";
import { pagesOf, slicesOf, tableOf } from "../parts/table.js";
import {
  badge, button, card, confirmed, facts, heading, jobName, later, linkButton, muted, notice,
  nothing, shortHash, snippet, toast, when,
} from "../parts/widgets.js";
import { lastList } from "../place.js";
import { clientBase } from "./connect.js";
import { isOutdated } from "./drift.js";
import { eventTable } from "./events.js";
import { failuresCard } from "./failures.js";
import { stateBadges } from "./mappings.js";

/** @param {Mapping} mapping */
function mappedControls({ id, url, origin, state, sources = [] }) {
  const remove = async () => {
    const consequence = "Its files can then be evicted, and a strict mirror refuses the URL.";
    if (!await confirmed("Remove this mapping?", consequence, "Remove")) return;
    await call("DELETE", `/mappings/${id}`);
    toast("The mapping is removed.");
    reload();
  };
  // Saving would put what stands in for a secret in the secret's place.
  const isEditable = origin === "api" && ![url, ...sources].some(isConcealed);
  return [
    state !== "stored" && button("Fetch now", () => post("/fetches", { id }).then(reload)),
    button("Check upstream", () => checkUpstream(id).then(reload)),
    isEditable && linkButton("Edit", route("mapping", { url })),
    origin === "api" && button("Remove mapping", remove),
  ];
}

/** @param {string} url @param {Artifact | undefined} version */
function unmappedControls(url, version) {
  const remove = async () => {
    const consequence = "All its versions go. If upstream has lost them, they are gone for good.";
    if (await deleteStored("Delete what is stored of this URL?", consequence, { url })) {
      location.hash = lastList("artifacts");
    }
  };
  // It is mapped as a part of a revision on the Hub.
  if (version?.mapped) return [];
  return [
    !isConcealed(url) && linkButton("Add a mapping", route("mapping", { url })),
    version && button("Delete", remove),
  ];
}

/** @param {Artifact} version @param {Status} status */
function fileCard(version, status) {
  const address = `${clientBase(status)}/sha256/${version.sha256}`;
  const command = `curl -fo ${shellWord(`./${fileName(version.url)}`)} ${shellWord(address)}`;
  return card("File", version.private && badge("private", "warn"), facts([
    ["SHA-256", snippet(version.sha256, "the hash")],
    ["Size", size(version.size) + (version.size < 1024 ? "" : ` (${count(version.size)} bytes)`)],
    ["Source", version.source],
    ["Fetched", when(version.fetched_at)],
    ["Last used", when(version.used_at)],
    ["Jobs", h("a", { href: route("who", { of: version.sha256 }) }, "See who has had this hash")],
    ["Hits", count(version.hits)],
    ["Download", !version.private && snippet(command, "the command")],
  ]));
}

/** @param {Mapping} mapping @param {Drift | undefined} drift @param {Status} status */
function mappingCard(mapping, drift, status) {
  const lines = (/** @type {string[] | undefined} */ items) =>
    items?.[0] && h("ol", {}, ...items.map((item) => h("li", {}, item)));
  const { sha256, commit } = mapping;
  const trouble = mapping.error && notice("bad", mapping.error);
  return card("Mapping", stateBadges(mapping), trouble, facts([
    [mapping.pinned ? "Pinned to" : "Learned hash", sha256 && h("code", {}, sha256)],
    ["Commit", commit && h("code", {}, commit)],
    ["Files", commit && h("a", { href: route("artifacts", { q: commit }) }, "See those stored")],
    ["Includes", lines(mapping.include)],
    ["Sources", lines(mapping.sources)],
    ["Path", mapping.path && `/files/${mapping.path}`],
    ["Request", mapping.reply && h("code", {}, mapping.reply.name)],
    ["Status", mapping.reply && String(mapping.reply.status ?? 200)],
    ["Accept", mapping.accept],
    ["Sent with", lines(Object.entries(mapping.headers ?? {}).map((pair) => pair.join(": ")))],
    ["Note", mapping.note],
    ["Defined in", mapping.origin === "file" ? status.map_file : "the admin API"],
    ["Upstream", drift && !isOutdated(drift, mapping)
      ? `${drift.state}, checked ${ago(drift.checked_at)}` : "not checked yet"],
  ]));
}

/** @param {Artifact[]} versions @param {Artifact} shown @param {AbortSignal} signal */
async function versionsCard(versions, shown, signal) {
  const changes = h("div", { class: "stack" });
  const compare = (/** @type {Artifact} */ other) => {
    const isOlder = shown.current
      || (!other.current && versions.indexOf(other) > versions.indexOf(shown));
    const [from, to] = isOlder ? [other.sha256, shown.sha256] : [shown.sha256, other.sha256];
    fill(changes, h("h3", {}, "From ", shortHash(from), " to ", shortHash(to)),
      later(diffOf(from, to, signal), "Comparing…"));
  };
  const remove = async (/** @type {Artifact} */ { url, sha256 }) => {
    const consequence = "No mapping can go back to it, unless upstream still has it.";
    if (await deleteStored("Delete this old version?", consequence, { url, sha256 })) reload();
  };
  const controls = (/** @type {Artifact} */ version) => h("div", { class: "named" },
    version.sha256 === shown.sha256 ? muted("shown")
      : button("Compare", () => compare(version), "small"),
    !version.current && button("Delete this version", () => remove(version), "small quiet"));
  const name = (/** @type {Artifact} */ { url, sha256, current }) => h("div", { class: "named" },
    h("a", { href: route("artifact", { url, sha256 }) }, shortHash(sha256)),
    current && badge("current", "good"));
  return card("Versions", null, await tableOf([
    ["SHA-256", name, "wide"],
    ["Size", (version) => size(version.size), "number"],
    ["Hits", (version) => count(version.hits), "number"],
    ["Fetched", (version) => when(version.fetched_at), "number"],
    ["Actions", controls, "untitled"],
  ], slicesOf(versions, 10), ""), changes);
}

/** @param {string} url @param {AbortSignal} signal */
const jobTable = (url, signal) => tableOf(
  /** @type {import("../parts/table.js").Column<Traffic>[]} */ ([
    ["Job", ({ job }) => jobName(job), "wide"],
    ["Got", ({ sha256 }) => shortHash(sha256 ?? "–")],
    ["Requests", ({ requests }) => count(requests), "number"],
    ["Last seen", (row) => when(row.last_seen), "number"],
  ]), pagesOf("/traffic", { url }, signal, 10), "No job has got it.");

/** All that is known of one URL. @param {Visit} visit @returns {Promise<View>} */
export async function artifactPage({ query, signal }) {
  const url = query.get("url");
  if (!url) throw new Error("the address names no URL; choose one from the artifacts");
  /** @type {[Page<Artifact>, Mapping | undefined, Page<Drift>, Status, Described]} */
  const [{ items: versions }, mapping, drift, status, described] = await Promise.all([
    get("/artifacts", { url }, signal), mappingOf(url, signal), get("/drift", { url }, signal),
    get("/status", {}, signal), get("/label", { url }, signal)]);
  const { label, banned_as: ban } = described;
  const isRevision = url.startsWith("hf://") || Boolean(mapping?.commit);
  const version = isRevision ? undefined
    : versions.find(({ sha256 }) => sha256 === query.get("sha256"))
      ?? versions.find(({ current }) => current) ?? versions[0];
  const [concerns, fills, history, jobs, failures, events] = await Promise.all([
    concernsCard(signal, { limit: 1, url, onChange: reload }),
    fillsCard(signal, { url, onEnd: reload }),
    version && versionsCard(versions, version, signal),
    !isRevision && jobTable(url, signal),
    failuresCard(url, signal),
    eventTable(url, signal),
  ]);

  return {
    title: titleOf(label),
    content: [
      heading(titleOf(label), label.kind !== "file" && badge(label.kind, "info"),
        ...(mapping ? mappedControls(mapping) : unmappedControls(url, version)),
        !ban && linkButton("Ban…", route("bans", { name: label.model }), "quiet")),
      snippet(url, "the URL"),
      ban !== null && notice("bad", `Jobs are refused this, since ${ban} is banned. `,
        h("a", { href: route("bans") }, "See the bans")),
      version && query.has("sha256") && version.sha256 !== query.get("sha256")
      && notice("warn", "The version that the link names is not stored. This is another."),
      version && !version.current && notice("warn", "Jobs do not get this version."),
      concerns.element,
      fills,
      h("div", { class: "pair" },
        version ? fileCard(version, status)
          : !isRevision && card("File", null, nothing("Nothing is stored of this URL.")),
        mapping && mappingCard(mapping, drift.items[0], status)),
      version && card("Contents", null, later(inspectionOf(version, signal), "Inspecting…")),
      failures,
      history,
      jobs && card("Jobs", null, jobs),
      card("Events", null, events),
    ],
  };
}
