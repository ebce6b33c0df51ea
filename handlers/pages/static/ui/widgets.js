// The small pieces that every view is made of.
/** @import {Child} from "./dom.js" */
import { el } from "./dom.js";

/** @type {Record<string, string>} */
const tones = {
  open: "good", finished: "good", committed: "good",
  leased: "busy", running: "busy", compaction: "busy",
  undo: "warn", slow: "warn", expired: "warn", stalled: "warn",
  stopped: "bad", parked: "bad", failed: "bad", rejected: "bad", error: "bad",
};

/** @param {string} state @param {string} text */
export const badge = (state, text = state) => el("span", { class: `badge ${tones[state] ?? ""}` }, text);

/** @param {Child[]} children */
export const muted = (...children) => el("span", { class: "muted" }, ...children);

/** @param {Child[]} children */
export const subline = (...children) => el("div", { class: "muted small" }, ...children);

/** @param {Child[]} children */
export const empty = (...children) => el("p", { class: "empty" }, ...children);

/** @param {string} title @param {Child} body @param {Child} [aside] */
export const card = (title, body, aside) =>
  el("section", { class: "card", "aria-label": title }, el("div", { class: "card-head" }, el("h2", {}, title), aside), body);

/** @param {string} tone @param {string} title @param {Child[]} text */
export const notice = (tone, title, ...text) => el("p", { class: `notice ${tone}` }, el("strong", {}, title), " ", ...text);

/** @param {string} label @param {string} value @param {string} note */
export const stat = (label, value, note) => el("div", { class: "stat" }, subline(label), el("strong", {}, value), subline(note));

/** @param {number} value @param {number} max @param {string} state */
export const bar = (value, max, state = "") => el("progress", { value, max: max || 1, class: tones[state] ?? "" });

/**
 * A table. Each heading maps to its column's classes. Users' headings need a Map, since an object puts numbers first.
 * @param {Record<string, string> | Map<string, string>} columns @param {Child[][]} rows
 */
export function grid(columns, rows) {
  const headings = columns instanceof Map ? columns : new Map(Object.entries(columns));
  const classes = [...headings.values()];
  /** @param {"th" | "td"} tag @param {Child[]} cells */
  const row = (tag, cells) => el("tr", {}, ...cells.map((cell, i) => el(tag, { class: classes[i] }, cell)));
  return el("div", { class: "scroll" },
    el("table", {}, el("thead", {}, row("th", [...headings.keys()])), el("tbody", {}, ...rows.map((cells) => row("td", cells)))));
}
