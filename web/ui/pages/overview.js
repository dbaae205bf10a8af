import { get, poll } from "../api.js";
import { h, route, setText } from "../dom.js";
import { count, counted, date, percent, size } from "../format.js";
import { chartCard } from "../parts/chart.js";
import { concernsCard } from "../parts/concerns.js";
import { fillsCard } from "../parts/fills.js";
import { segments } from "../parts/sections.js";
import { badge, heading, muted, notice } from "../parts/widgets.js";
import { connectCard } from "./connect.js";

const NEARLY_FULL = 0.9;
const SPANS = { "1h": "1 hour", "24h": "24 hours", "7d": "7 days", "30d": "30 days" };

/** @param {{ hits: number, misses: number, failures: number }} period */
function requestsIn({ hits, misses, failures }) {
  if (hits + misses + failures === 0) return "No requests";
  return `${count(hits)} of ${counted(hits + misses, "request")}`
    + (failures > 0 ? ` · ${count(failures)} failed` : "");
}

/** @param {AbortSignal} signal */
function measures(signal) {
  const rate = chartCard({
    title: "Hit rate", unit: "percent", shape: "line", colour: "--accent",
    valueOf: ({ hits, misses }) => (hits + misses > 0 ? (100 * hits) / (hits + misses) : null),
    describe: requestsIn,
  }, signal);
  const saved = chartCard({
    title: "Bytes saved", unit: "bytes", shape: "bars", colour: "--teal",
    valueOf: (period) => period.saved_bytes,
    describe: (period) => size(period.saved_bytes),
  }, signal);
  const disk = chartCard({
    title: "Disk use", unit: "bytes", shape: "level", colour: "--violet",
    valueOf: (period) => period.stored_bytes ?? 0,
    describe: (period) => size(period.stored_bytes ?? 0),
  }, signal);

  const failed = h("a", { href: route("failures") });
  rate.element.append(h("p", { class: "onward" }, failed));
  disk.element.append(h("p", { class: "onward" },
    h("a", { href: route("disk") }, "See what takes the disk")));

  /** @param {Status} status @param {Period[]} periods @param {boolean} hasFailures */
  function show({ store }, periods, hasFailures) {
    const sum = (/** @type {Exclude<keyof Period, "time" | "stored_bytes">} */ field) =>
      periods.reduce((total, period) => total + period[field], 0);
    const [hits, misses] = [sum("hits"), sum("misses")];
    rate.show(hits + misses > 0 ? percent(hits, hits + misses) : "–",
      requestsIn({ hits, misses, failures: sum("failures") }), periods);
    const failures = sum("failures");
    // The list has refusals too, such as those of a ban, which the chart does not count.
    const what = failures > 0 ? counted(failures, "failed request") : "failed requests";
    setText(failed, `See the ${what}`);
    failed.hidden = failures === 0 && !hasFailures;
    saved.show(size(sum("saved_bytes")),
      `of ${size(sum("saved_bytes") + sum("missed_bytes"))} served`, periods);
    const room = store.max_size === null ? `${size(store.disk_available)} free`
      : `limit ${size(store.max_size)}`;
    const unfinished = store.unfinished_bytes > 0
      ? ` · ${size(store.unfinished_bytes)} unfinished` : "";
    disk.show(size(store.bytes + store.unfinished_bytes),
      `${counted(store.files, "file")}${unfinished} · ${room}`, periods);
  }
  const element = h("div", { class: "measures" }, rate.element, saved.element, disk.element);
  return { element, show };
}

/** @param {string} since */
const spanLinks = (since) => segments("Time span", Object.entries(SPANS).map(
  ([span, label]) => [label, route("", { since: span }), span === since]));

/** Says so if room is running out. */
function roomNotice() {
  const text = h("span");
  const element = notice("warn", text, " ", h("a", { href: route("disk") }, "Free some room"));
  /** @param {Status["store"]} store */
  function show({ bytes, unfinished_bytes: unfinished, max_size: limit }) {
    const used = bytes + unfinished;
    element.hidden = limit === null || used < NEARLY_FULL * limit;
    setText(text, `The store is at ${size(used)} of its ${size(limit ?? 0)}, so new files evict `
    + "the cached ones that were used least recently.");
  }
  return { element, show };
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function overviewPage({ query, signal }) {
  const since = Object.keys(SPANS).find((span) => span === query.get("since")) ?? "24h";
  /** @type {Status} */
  const first = await get("/status", {}, signal);
  const charts = measures(signal);
  const spans = spanLinks(since);
  const welcome = connectCard(first);
  const about = muted();
  const room = roomNotice();

  const [refreshCharts, concerns] = await Promise.all([
    poll(5000, signal, async () => {
      /** @type {[Status, Periods, { items: Failure[] }]} */
      const [status, { items }, failures] = await Promise.all([get("/status", {}, signal),
        get("/history", { since }, signal), get("/failures", { limit: "1" }, signal)]);
      const hasFailures = failures.items.length > 0;
      const isEmpty = !hasFailures && status.store.files + status.store.unfinished_bytes === 0
        && items.every((period) => period.hits + period.misses + period.failures === 0);
      charts.element.hidden = spans.hidden = isEmpty;
      welcome.hidden = !isEmpty;
      charts.show(status, items, hasFailures);
      room.show(status.store);
      setText(about, `modelmirror ${status.version} · up since ${date(status.started_at)} · `
      + counted(status.mappings, "mapping"));
    }),
    concernsCard(signal, { limit: 3 }),
  ]);
  const onEnd = () => Promise.all([refreshCharts(), concerns.refresh()]);
  const fills = await fillsCard(signal, { onEnd });
  return {
    title: "Overview",
    content: [
      heading("Overview", first.strict && badge("Strict", "info"),
        first.offline && badge("Offline", "warn"), spans),
      room.element,
      welcome,
      charts.element,
      h("div", { class: "columns" }, concerns.element, fills),
      about,
    ],
  };
}
