// Numbers, sizes, times and partitions as people read them.
/** @import {Partition} from "./types.js" */

export const count = new Intl.NumberFormat("en").format;
export const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number | undefined} perSecond */
export const rate = (perSecond) =>
  perSecond === undefined ? "–" : count(Number(perSecond.toFixed(perSecond < 10 ? 1 : 0)));

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(n || 1) / 10), units.length - 1);
  return `${(n / 1024 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/** The local time, with the date unless it is today. @param {string} time */
export function clock(time) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? "" : `${date.toLocaleDateString()} `;
  return day + date.toLocaleTimeString("en-GB");
}

/** A transform's field is named like `c_day`, `c_bucket` or `c_trunc`. @param {string} entry of partitionBy */
function fieldName(entry) {
  const [, transform, column] = entry.match(/^(\w+)\((?:\d+, ?)?(.+)\)$/) ?? [];
  return transform ? `${column}_${transform === "truncate" ? "trunc" : transform}` : entry;
}

/** Spells a partition in the table's own order. @param {Partition} values @param {string[]} partitionBy */
export function partition(values, partitionBy) {
  const order = partitionBy.map((entry) => (entry in values ? entry : fieldName(entry)));
  const fields = Object.keys(values).sort((a, b) => order.indexOf(a) - order.indexOf(b));
  return fields.map((field) => `${field}=${values[field]}`).join("/") || "whole table";
}

/** @param {string} name of a table */
export const namespaceOf = (name) => (name.includes(".") ? name.split(".")[0] : "default");

/** @template T @param {T[]} items @param {(item: T) => number} value */
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
