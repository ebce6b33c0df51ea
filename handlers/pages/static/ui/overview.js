// All tables at a glance.
/** @import {Table} from "./types.js" */
/** @import {Sample} from "./samples.js" */
import { request } from "./api.js";
import { sparkline } from "./chart.js";
import { deletedTables } from "./deleted.js";
import { el, fill } from "./dom.js";
import { bytes, count, namespaceOf, rate, short, sum } from "./format.js";
import { badges, canThrottle, needsAttention } from "./health.js";
import { pager, slice } from "./pager.js";
import { poll } from "./poll.js";
import { record } from "./samples.js";
import { storeNotices } from "./stores.js";
import { bar, card, empty, grid, stat, subline } from "./widgets.js";

const pageRows = 100;
const columns = {
  Table: "text", Status: "", "Commits/s": "number wide", "Rows/s": "number wide", Trend: "wide",
  Rows: "number wide", Files: "number", Size: "number wide", Backlog: "number wide",
};

/** @typedef {Table & {samples: Sample[]}} Sampled */

/** Makes the view. It is made once and shown many times, so that going back finds it as it was left. */
export function overview() {
  /** @type {Sampled[] | undefined} */
  let tables;
  let outage = false;
  const totals = el("div", { class: "stats" });
  const list = el("div", {}, empty("Loading…"));
  const filter = el("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name" });
  const namespace = el("select", { "aria-label": "Namespace", hidden: "" });
  const pages = pager(draw);
  const filters = el("div", { class: "fields" }, namespace, filter);
  filters.addEventListener("input", pages.rewind);
  const all = card("All tables", el("div", {}, list, pages.node), filters);

  function draw() {
    if (!tables) return;
    const namespaces = [...new Set(tables.map((table) => namespaceOf(table.name)))].sort();
    const chosen = namespaces.includes(namespace.value) ? namespace.value : "";
    fill(namespace, el("option", { value: "" }, "all namespaces"), ...namespaces.map((name) => el("option", {}, name)));
    Object.assign(namespace, { value: chosen, hidden: namespaces.length < 2 });

    const wanted = filter.value.trim().toLowerCase();
    const found = tables.filter(({ name }) => name.includes(wanted) && (!chosen || namespaceOf(name) === chosen));
    const { items, nextCursor } = slice(found, pages.cursor(), pageRows);
    fill(totals, ...stats(tables, outage));
    fill(list, items.length ? grid(columns, items.map(row)) : nothing(tables));
    pages.show(items.length, nextCursor, found.length);
  }

  /** @param {AbortSignal} signal */
  return (signal) => {
    poll(signal, 2000, async () => {
      tables = await readTables();
      draw();
    });
    const stores = storeNotices(signal, (down) => {
      outage = down;
      draw();
    });
    return [el("h1", {}, "Tables"), stores, totals, all, deletedTables(signal, () => true)];
  };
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
  return tables.sort((a, b) => Number(needsAttention(b)) - Number(needsAttention(a)));
}

/** @param {Sampled[]} tables @param {boolean} outage */
function stats(tables, outage) {
  const troubled = tables.filter(needsAttention).length;
  const attention = troubled ? `${count(troubled)} in need of attention` : "none needs attention";
  return [
    stat("Tables", count(tables.length), outage ? "a store is down for all" : attention),
    stat("Commits a second", rate(sum(tables, (t) => t.samples.at(-1)?.rate ?? 0)), `${count(sum(tables, (t) => t.queued))} queued`),
    stat("Files", count(sum(tables, (t) => t.files)), `${count(sum(tables, (t) => t.backlog))} in backlog`),
    stat("Size", bytes(sum(tables, (t) => t.bytes)), `${short(sum(tables, (t) => t.rows))} rows`),
  ];
}

/** @param {Sampled[]} tables */
const nothing = (tables) =>
  tables.length ? empty("No table has such a name.") : empty("No tables yet. This makes one: ",
    el("code", {}, `curl -H "Authorization: Bearer $WEIR_TOKEN" ${origin}/tables/clicks/events -d '{"page": "/home"}'`));

/** @param {Sampled} table */
const row = (table) => [
  el("div", {}, el("a", { class: "name", href: `#/tables/${table.name}` }, table.name), subline(`version ${count(table.version)}`)),
  badges(table),
  rate(table.samples.at(-1)?.rate),
  rate(table.samples.at(-1)?.rowRate),
  sparkline(table.samples, "rate"),
  count(table.rows),
  count(table.files),
  bytes(table.bytes),
  el("div", {}, count(table.backlog), canThrottle(table) && bar(table.backlog, table.throttle.stopFiles, table.admission)),
];
