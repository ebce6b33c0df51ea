// All tables at a glance.
/** @import {Table} from "./types.js" */
/** @import {Sample} from "./samples.js" */
import { request } from "./api.js";
import { sparkline } from "./chart.js";
import { el, fill } from "./dom.js";
import { bytes, count, plural, rate, short, sum } from "./format.js";
import { badges, canThrottle } from "./health.js";
import { poll } from "./poll.js";
import { record } from "./samples.js";
import { bar, card, empty, grid, stat, subline } from "./widgets.js";

const maxRows = 200;

/** @typedef {Table & {samples: Sample[]}} Sampled */

/** @param {Table} table */
const troubled = (table) => Number(table.admission !== "open" || table.parkedJobs > 0 || table.lastError !== "");

/** @param {AbortSignal} signal */
export function overview(signal) {
  /** @type {Sampled[] | undefined} */
  let tables;
  const totals = el("div", { class: "stats" });
  const list = el("div", {}, empty("Loading…"));
  const filter = el("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name" });
  const drawList = () => tables && fill(list, ...listing(tables, filter.value.trim().toLowerCase()));
  filter.addEventListener("input", drawList);
  poll(signal, 2000, async () => {
    tables = await readTables();
    fill(totals, ...stats(tables));
    drawList();
  });
  return [el("h1", {}, "Tables"), totals, card("All tables", list, filter)];
}

async function readTables() {
  /** @type {Sampled[]} */
  const tables = [];
  let cursor = "";
  do {
    /** @type {{tables: Table[], nextCursor?: string}} */
    const page = await request(cursor ? `/tables?cursor=${encodeURIComponent(cursor)}` : "/tables");
    tables.push(...page.tables.map((table) => ({ ...table, samples: record(table) })));
    cursor = page.nextCursor ?? "";
  } while (cursor);
  return tables.sort((a, b) => troubled(b) - troubled(a));
}

/** @param {Sampled[]} tables */
function stats(tables) {
  const inTrouble = sum(tables, troubled);
  return [
    stat("Tables", count(tables.length), inTrouble ? `${count(inTrouble)} in need of attention` : "none needs attention"),
    stat("Commits a second", rate(sum(tables, (t) => t.samples.at(-1)?.rate ?? 0)), `${count(sum(tables, (t) => t.queued))} queued`),
    stat("Files", count(sum(tables, (t) => t.files)), `${count(sum(tables, (t) => t.backlog))} in backlog`),
    stat("Size", bytes(sum(tables, (t) => t.bytes)), `${short(sum(tables, (t) => t.rows))} rows`),
  ];
}

/** @param {Sampled[]} tables @param {string} wanted */
function listing(tables, wanted) {
  if (tables.length === 0) return [empty("No tables yet. Make one with ", el("code", {}, "weir put TABLE FILE.parquet"), ".")];
  const found = tables.filter((table) => table.name.includes(wanted));
  if (found.length === 0) return [empty("No table has such a name.")];
  const columns = { Table: "", Status: "", "Commits/s": "number", Trend: "wide", Files: "number", Size: "number wide", Backlog: "number wide" };
  return [
    grid(columns, found.slice(0, maxRows).map(row)),
    found.length > maxRows && empty(`Filter by name to see the other ${plural(found.length - maxRows, "table")}.`),
  ];
}

/** @param {Sampled} table */
const row = (table) => [
  el("div", {}, el("a", { class: "name", href: `#/tables/${table.name}` }, table.name), subline(`version ${count(table.version)}`)),
  badges(table),
  rate(table.samples.at(-1)?.rate),
  sparkline(table.samples, "rate"),
  count(table.files),
  bytes(table.bytes),
  el("div", {}, count(table.backlog), canThrottle(table) && bar(table.backlog, table.throttle.stopFiles, table.admission)),
];
