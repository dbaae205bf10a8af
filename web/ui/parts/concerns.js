import { call, get, poll, post } from "../api.js";
import { fill, h, liveList, route, setText } from "../dom.js";
import { ago, count, date, fileName, isConcealed, titleOf } from "../format.js";
import { badge, button, card, confirmed, linkButton, nameLink, nothing, toast } from "./widgets.js";

/** @type {Record<string, [string, import("./widgets.js").Tone]>} */
const KINDS = {
  map_broken: ["Broken map", "bad"],
  ca_expiring: ["Expiring CA", "bad"],
  damaged: ["Damaged", "bad"],
  fetch_failed: ["Fetch failed", "bad"],
  mismatch: ["Mismatch", "bad"],
  drift: ["Drift", "warn"],
  dead_source: ["Dead source", "warn"],
  wrong_source: ["Wrong source", "warn"],
  refused: ["Refused", "info"],
};

/** Asks a mapping's own URL what it has now, and says so. @param {string} id */
export async function checkUpstream(id) {
  /** @type {Drift} */
  const finding = await post("/drift", { id }, { sources: "true" });
  if (finding.state === "changed") location.hash = route("drift", { url: finding.url });
  else if (finding.state === "unchanged") toast("Upstream has the same bytes.");
  else if (finding.has_live_source) toast(`The URL is ${finding.state}, but a source answers.`);
  else toast(`Upstream is ${finding.state}: ${finding.detail}`, "bad");
}

/** @param {Concern} concern @param {string} url */
async function mapRefused(concern, url) {
  // Mapping a revision admits all of its files, but only the one that was asked for is fetched now.
  const file = url.startsWith("hf://") && /\/resolve\/[^/]+\/([^?]+)/.exec(concern.url)?.[1];
  const include = file ? [decodeURIComponent(file).replace(/[*?[\\]/g, "\\$&")] : undefined;
  await post("/mappings", { url, include });
  toast(`Saved the mapping of ${fileName(url)}, which is being fetched.`);
}

async function rotateCa() {
  const consequence = "Runners that keep their own copy of the CA will need the new bundle.";
  if (!await confirmed("Sign with a new CA from now on?", consequence, "Rotate")) return;
  toast(`The new CA lasts until ${date((await post("/ca/rotate", {})).expires_at)}.`);
}

/** @param {Concern} concern @param {() => unknown} refresh */
function remedies(concern, refresh) {
  const { kind, mapping_id: id, map_as: url } = concern;
  /** @param {string} label @param {() => Promise<unknown>} action */
  const act = (label, action, look = "") =>
    button(label, () => action().finally(refresh), `small ${look}`);
  if (kind === "map_broken") return [linkButton("History", route("events", { kind }), "small")];
  if (kind === "ca_expiring") return [act("Rotate", rotateCa)];

  const dismiss = act(kind === "dead_source" ? "Acknowledge" : "Dismiss",
    () => call("DELETE", `/attention/${concern.id}`), "quiet");
  const fetchAgain = async () => {
    await post("/fetches", { id });
    toast(`${titleOf(concern.label)} is stored.`);
  };
  const form = route("mapping", { url: url ?? concern.url });
  const open = linkButton("Open", route("artifact", { url: concern.url }), "small");
  const isAboutSources = ["dead_source", "wrong_source", "fetch_failed"].includes(kind);
  const edit = isAboutSources && concern.editable && concern.label.kind !== "revision"
    && !isConcealed(concern.url) && linkButton("Edit the sources", form, "small");
  /** @type {Record<string, import("../dom.js").Child>} */
  const first = {
    drift: linkButton("Review", route("drift", { url: concern.url }), "small"),
    dead_source: id && act("Check again", () => checkUpstream(id)),
    damaged: id ? act("Fetch again", fetchAgain) : open,
    fetch_failed: id ? act("Try again", fetchAgain)
      : url && linkButton("Add a source", form, "small"),
    mismatch: id ? act("Check upstream", () => checkUpstream(id)) : open,
    wrong_source: !concern.editable && open,
    refused: url && act(url === concern.url ? "Map it" : "Map revision",
      () => mapRefused(concern, url)),
  };
  return [first[kind], edit, dismiss];
}

/** @param {Concern} concern */
function explanation({ kind, detail, time, url, map_as: name, mapping_id: id }) {
  if (kind === "ca_expiring") return `It lasts until ${date(time)}.`;
  const brief = detail.replace(/\b([0-9a-f]{12})[0-9a-f]{52}\b/g, "$1…");
  if (kind === "map_broken") return `${brief}. The last good map stays in force.`;
  if (kind === "damaged" && !id) return `${brief}. It is fetched again when a job asks for it.`;
  const isMappedByHand = kind === "refused" && !name && url.includes("://");
  return isMappedByHand ? `${brief}; it holds a secret, so add its mapping by hand` : brief;
}

/** @param {Concern} first @param {() => unknown} refresh */
function concernRow(first, refresh) {
  const [label, tone] = KINDS[first.kind] ?? [first.kind, "plain"];
  const [detail, time] = [h("span"), h("time")];
  const subject = first.kind === "ca_expiring" ? "The mirror's CA" : "The map file";
  const row = h("li", { class: "concern" }, badge(label, tone),
    h("div", {}, first.url ? nameLink(first) : h("b", {}, subject),
      h("p", { class: "muted" }, time, " · ", detail)),
    h("div", { class: "controls" }, ...remedies(first, refresh)));
  const update = (/** @type {Concern} */ concern) => {
    setText(detail, explanation(concern));
    setText(time, ago(concern.time));
    detail.title = concern.detail;
    time.title = date(concern.time);
  };
  return { row, update };
}

/**
 * @param {AbortSignal} signal
 * @param {{ limit: number, url?: string, onChange?: () => void }} options `limit` is for each kind.
 */
export async function concernsCard(signal, { limit, url, onChange }) {
  const list = h("ul", { class: "rows" });
  const total = h("span", { class: "tally" });
  const calm = nothing("Nothing needs you.");
  const all = h("a", { href: route("attention") });
  const rest = h("p", { class: "muted" });
  const element = card("Needs attention", total, list, calm, rest);
  const keyOf = (/** @type {Concern} */ concern) => `${concern.id} ${concern.mapping_id}`;
  const show = liveList(list, keyOf, (concern) => concernRow(concern, async () => {
    await refresh();
    if (!signal.aborted) onChange?.();
  }));

  const refresh = await poll(5000, signal, async () => {
    /** @type {Concerns} */
    const { items, counts } = await get("/attention", { url, limit: String(limit) }, signal);
    const sum = Object.values(counts).reduce((a, b) => a + b, 0);
    show(items);
    setText(total, sum > 0 ? count(sum) : "");
    calm.hidden = sum > 0;
    element.hidden = Boolean(url) && sum === 0;
    rest.hidden = sum === items.length;
    setText(all, `See all ${count(sum)}`);
    if (location.hash === all.hash) setText(rest, `These are the latest ${limit} of each kind.`);
    else if (!all.parentNode) fill(rest, all);
  });
  return { element, refresh };
}
