import { h, setText } from "../dom.js";
import { date, size } from "../format.js";
import uPlot from "../vendor/uplot/uPlot.esm.js";

const HEIGHT = 124;
const BYTE_STEPS = Array.from({ length: 54 }, (_, power) => 2 ** power);

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {"percent" | "bytes"} unit
 * @property {"line" | "bars" | "level"} shape
 * @property {string} colour The name of a CSS variable.
 * @property {(period: Period) => number | null} valueOf
 * @property {(period: Period) => string} describe
 */

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

/** @param {uPlot} plot @param {number[]} ticks */
function timeLabels(plot, ticks) {
  const { min = 0, max = 0 } = plot.scales.x ?? {};
  /** @type {Intl.DateTimeFormatOptions} */
  const style = max - min > 2 * 86400 ? { month: "short", day: "numeric" }
    : { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  return ticks.map((tick) => new Date(1000 * tick).toLocaleString(undefined, style));
}

/** @param {Measure} measure @returns {uPlot.Series} */
function seriesOf({ shape, colour: name }) {
  const stroke = () => colour(name);
  const tint = () => `${colour(name)}22`;
  if (shape === "bars") {
    const paths = uPlot.paths.bars?.({ size: [0.7, 14] });
    return { stroke, fill: stroke, width: 0, paths, points: { show: false } };
  }
  // A line has no length where one value stands alone.
  const lone = (/** @type {uPlot} */ plot) => {
    const values = [...(plot.data[1] ?? [])].map((value) => typeof value === "number");
    return values.flatMap((has, at) => (has && !values[at - 1] && !values[at + 1] ? [at] : []));
  };
  const points = { show: false, filter: lone, size: 6, fill: stroke };
  const paths = shape === "level" ? uPlot.paths.stepped?.({ align: 1 }) : undefined;
  return { stroke, fill: tint, width: 2, points, ...(paths && { paths }) };
}

/** @param {Measure} measure @param {(at: number | null) => void} onPoint */
function optionsOf(measure, onPoint) {
  const axis = {
    stroke: () => colour("--muted"),
    font: `11px ${colour("--font")}`,
    ticks: { show: false },
  };
  const isPercent = measure.unit === "percent";
  /** @type {uPlot.Options} */
  const options = {
    width: 300,
    height: HEIGHT,
    padding: [8, 14, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    scales: {
      y: { range: (_, __, max) => [0, isPercent ? 100 : Math.max(1.1 * (max ?? 0), 1024)] },
    },
    series: [{}, seriesOf(measure)],
    axes: [
      { ...axis, size: 24, space: 60, grid: { show: false }, values: timeLabels },
      {
        ...axis,
        size: isPercent ? 40 : 56,
        space: 24,
        incrs: isPercent ? [50] : BYTE_STEPS,
        grid: { stroke: () => colour("--line"), width: 1 },
        values: (_, ticks) => ticks.map((tick) => (isPercent ? `${tick}%` : size(tick))),
      },
    ],
    hooks: { setCursor: [(plot) => onPoint(plot.cursor.idx ?? null)] },
  };
  return options;
}

/**
 * A figure with its course over time. The pointer or the arrow keys read single periods.
 * @param {Measure} measure @param {AbortSignal} signal
 */
export function chartCard(measure, signal) {
  /** @type {Period[]} */
  let periods = [];
  /** @type {number | null} */
  let point = null;
  let summary = "";
  const figure = h("p", { class: "figure" });
  const caption = h("p", { class: "caption" });
  const frame = h("div", {
    "class": "chart",
    "tabindex": "0",
    "role": "slider",
    "aria-label": `${measure.title} over time`,
    "aria-valuemin": "0",
  });

  const showPoint = (/** @type {number | null} */ at) => {
    point = at;
    const period = periods[at ?? -1];
    const text = period ? `${date(period.time)}: ${measure.describe(period)}` : summary;
    setText(caption, text);
    frame.setAttribute("aria-valuemax", String(periods.length));
    frame.setAttribute("aria-valuenow", String(at ?? periods.length));
    frame.setAttribute("aria-valuetext", text);
  };
  const plot = new uPlot(optionsOf(measure, showPoint), [[], []], frame);

  frame.addEventListener("keydown", (event) => {
    const from = point ?? periods.length;
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: Infinity }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const time = plot.data[0][Math.max(0, Math.min(to, periods.length - 1))] ?? 0;
    plot.setCursor({ left: plot.valToPos(time, "x"), top: 0 });
  });
  frame.addEventListener("blur", () => plot.setCursor({ left: -10, top: -10 }));

  const resizing = new ResizeObserver(() => {
    if (frame.clientWidth > 0) plot.setSize({ width: frame.clientWidth, height: HEIGHT });
  });
  resizing.observe(frame);
  matchMedia("(prefers-color-scheme: dark)")
    .addEventListener("change", () => plot.redraw(), { signal });
  signal.addEventListener("abort", () => {
    resizing.disconnect();
    plot.destroy();
  });

  return {
    element: h("section", { "class": "card measure", "aria-label": measure.title },
      h("h2", {}, measure.title), figure, caption, frame),
    /** @param {string} value @param {string} about @param {Period[]} history */
    show(value, about, history) {
      [periods, summary] = [history, about];
      setText(figure, value);
      plot.setData([
        periods.map((period) => Date.parse(period.time) / 1000), periods.map(measure.valueOf)]);
      showPoint(point);
    },
  };
}
