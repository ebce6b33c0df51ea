// Draws samples as SVG.
/** @import {Sample} from "./samples.js" */
import { svg } from "./dom.js";
import { duration, short } from "./format.js";

/** @typedef {"rate" | "files" | "backlog"} Field */
/** @typedef {{label: string, value: number, tone: string}} Limit */

const minSpanMs = 10_000;
const plot = { left: 40, top: 10, bottom: 122, height: 144 };

/** @param {Sample[]} samples */
const spanMs = (samples) => Math.max(minSpanMs, samples[samples.length - 1].at - samples[0].at);

/** @param {Sample[]} samples @param {Field} field */
const peak = (samples, field) => Math.max(1, ...samples.map((sample) => sample[field] ?? 0));

/** Rounds up to a number whose half is round too. @param {number} n */
function roundUp(n) {
  const unit = 10 ** Math.floor(Math.log10(n));
  return unit * ((unit === 1 ? [2, 4, 6, 8] : [1.2, 1.6, 2, 3, 4, 5, 6, 8]).find((step) => step * unit >= n) ?? 10);
}

/**
 * @param {Sample[]} samples @param {Field} field
 * @param {number} left @param {number} right @param {(value: number) => number} y
 */
function curve(samples, field, left, right, y) {
  const end = samples[samples.length - 1].at;
  const span = spanMs(samples);
  const points = samples.flatMap(({ at, [field]: value }) =>
    value === undefined ? [] : [[right - ((end - at) / span) * (right - left), y(value)]]);
  if (points.length === 0) return [];
  const line = points.join(" ");
  return [
    svg("polygon", { class: "area", points: `${points[0][0]},${y(0)} ${line} ${right},${y(0)}` }),
    svg("polyline", { class: "line", points: line }),
    svg("circle", { class: "dot", cx: right, cy: points[points.length - 1][1], r: 2.5 }),
  ];
}

/** @param {Sample[]} samples @param {Field} field */
export function sparkline(samples, field) {
  const top = peak(samples, field);
  return svg("svg", { class: field, width: 120, height: 28, "aria-hidden": "true" },
    ...curve(samples, field, 0, 116, (value) => 25 - (value / top) * 22));
}

/** @param {Sample[]} samples @param {Field} field @param {number} width @param {Limit[]} limits in rising order */
export function chart(samples, field, width, limits = []) {
  const highest = peak(samples, field);
  // Reaching only to the next limit keeps a small backlog's shape visible.
  const top = roundUp(1.05 * (limits.find((limit) => limit.value > highest)?.value ?? highest));
  const right = width - 4;
  /** @param {number} value */
  const y = (value) => plot.bottom - (value / top) * (plot.bottom - plot.top);
  /** @param {number} value */
  const rule = (value) => svg("line", { x1: plot.left, x2: right, y1: y(value), y2: y(value) });
  /** @param {string} text @param {number} x @param {number} y @param {string} anchor */
  const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, text);

  return svg("svg", { class: field, width, height: plot.height, role: "img", "aria-label": `${field} over time` },
    ...[0, top / 2, top].map((value) => svg("g", {}, rule(value), label(short(value), plot.left - 8, y(value) + 4, "end"))),
    label(`${duration(spanMs(samples) / 1000)} ago`, plot.left, plot.height - 4, "start"),
    label("now", right, plot.height - 4, "end"),
    ...curve(samples, field, plot.left, right, y),
    ...limits.filter(({ value }) => value <= top).map(({ label: text, value, tone }, i) =>
      svg("g", { class: `limit ${tone}` }, rule(value), label(text, plot.left + 4 + 36 * i, y(value) - 4, "start"))));
}
