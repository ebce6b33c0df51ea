// A table's three live charts.
/** @import {Table} from "./types.js" */
import { chart } from "./chart.js";
import { el, fill } from "./dom.js";
import { bytes, count, rate } from "./format.js";
import { canThrottle } from "./health.js";
import { record } from "./samples.js";
import { card, muted } from "./widgets.js";

/** @param {string} title */
function trend(title) {
  const now = el("p", { class: "now" });
  const plot = el("div", { class: "plot" });
  return {
    node: card(title, el("div", {}, now, plot)),
    /** @param {string} value @param {string} note @param {(width: number) => Element} draw */
    show(value, note, draw) {
      fill(now, el("strong", {}, value), muted(note));
      fill(plot, draw(plot.clientWidth));
    },
  };
}

export function trends() {
  const [commits, files, backlog] = ["Commits a second", "Files", "Backlog"].map(trend);
  return {
    node: el("div", { class: "trends" }, commits.node, files.node, backlog.node),
    /** @param {Table} table */
    draw(table) {
      const samples = record(table);
      const peak = Math.max(...samples.map((sample) => sample.rate ?? 0));
      const { slowFiles, stopFiles } = table.throttle;
      const limits = canThrottle(table)
        ? [{ label: "slow", value: slowFiles, tone: "warn" }, { label: "stop", value: stopFiles, tone: "bad" }]
        : [];
      commits.show(rate(samples.at(-1)?.rate), `peak ${rate(peak)}`, (width) => chart(samples, "rate", width));
      files.show(count(table.files), table.files ? `${bytes(Math.round(table.bytes / table.files))} on average` : "",
        (width) => chart(samples, "files", width));
      backlog.show(count(table.backlog), limits.length ? `slows at ${count(slowFiles)}, stops at ${count(stopFiles)}` : "never throttled",
        (width) => chart(samples, "backlog", width, limits));
    },
  };
}
