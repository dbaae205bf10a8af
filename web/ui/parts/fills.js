import { get, poll } from "../api.js";
import { h, liveList, setText } from "../dom.js";
import { count, duration, size, titleOf } from "../format.js";
import { card, muted, nameLink, nothing } from "./widgets.js";

const SHOWN = 8;
const RATE_WINDOW = 5; // Readings.

/** @param {Fill} first */
function fillRow(first) {
  const bar = h("progress", { "aria-label": titleOf(first.label) });
  const [amount, pace] = [h("span"), h("span")];
  const setback = h("p", { class: "setback" });
  /** @type {[number, number][]} Times and the bytes received by then. */
  const readings = [];

  const update = (/** @type {Fill} */ fill) => {
    const now = performance.now() / 1000;
    const [then, before] = readings[0] ?? [now, fill.received];
    readings.push([now, fill.received]);
    if (readings.length > RATE_WINDOW) readings.shift();
    const rate = now > then ? (fill.received - before) / (now - then) : 0;

    if (fill.size) Object.assign(bar, { max: fill.size, value: fill.received });
    else bar.removeAttribute("value");
    setText(amount, size(fill.received) + (fill.size ? ` of ${size(fill.size)}` : ""));
    let text = now > then ? "waiting" : "";
    if (rate > 0) text = `${size(rate)}/s`;
    if (rate > 0 && fill.size) text += ` · ${duration((fill.size - fill.received) / rate)} left`;
    setText(pace, fill.received === fill.size ? "checking" : text);
    setText(setback, rate > 0 ? "" : fill.last_error ?? "");
  };
  const figures = h("p", { class: "figures" }, amount, pace);
  return { row: h("li", { class: "fill" }, nameLink(first), bar, figures, setback), update };
}

/**
 * @param {AbortSignal} signal
 * @param {{ url?: string, isOwn?: (fill: Fill) => boolean, onEnd?: () => void }} options
 *   The first two narrow the list. `onEnd` is told when a fill ends.
 */
export async function fillsCard(signal, { url, isOwn, onEnd }) {
  const list = h("ul", { class: "rows" });
  const total = h("span", { class: "tally" });
  const idle = nothing("Nothing is being fetched.");
  const rest = muted();
  const element = card("Running fills", total, list, idle, rest);
  const keyOf = (/** @type {Fill} */ fill) => fill.id;
  const show = liveList(list, keyOf, fillRow);
  /** @type {string[]} */
  let running = [];

  await poll(1000, signal, async () => {
    /** @type {Page<Fill>} */
    const all = await get("/fills", { url }, signal);
    const items = isOwn ? all.items.filter(isOwn) : all.items;
    show(items.slice(0, SHOWN));
    setText(total, items.length > 0 ? count(items.length) : "");
    setText(rest, items.length > SHOWN ? `And ${count(items.length - SHOWN)} more.` : "");
    idle.hidden = items.length > 0;
    element.hidden = Boolean(url ?? isOwn) && items.length === 0;
    const before = running;
    running = items.map(keyOf);
    if (before.some((key) => !running.includes(key))) onEnd?.();
  });
  return element;
}
