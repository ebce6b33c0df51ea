// The log, newest first.
/** @import {Child} from "./dom.js" */
/** @import {Commit, LogEntry, Table} from "./types.js" */
import { Problem, request, tablePath } from "./api.js";
import { el } from "./dom.js";
import { clock, count, sum } from "./format.js";
import { listPanel, pageRows } from "./list.js";
import { badge, muted, subline } from "./widgets.js";

// One entry can hold 10,000 commits, so a busy table's pages have fewer rows.
const filesPerRead = 2000;
const shownNames = 20;
// A filter looks back by so many reads for each page, each of at most so many versions.
const filteredReads = 10;
const filteredVersions = 200;
const searchEveryMs = 15_000;

/** @typedef {{by: string, idPrefix: string}} Filter */

export function logPanel() {
  const by = el("input", { type: "search", placeholder: "by anyone", title: "A token's whole name", "aria-label": "Only commits by" });
  const prefix = el("input", { type: "search", placeholder: "with any id", "aria-label": "Only ids that start with" });
  const before = el("input", { type: "datetime-local", step: 1, "aria-label": "Only commits before" });
  const filters = el("div", { class: "fields" }, by, prefix, el("label", { class: "muted" }, "before ", before));
  /** @type {{range: string, entries: LogEntry[]}} */
  let last = { range: "", entries: [] };
  const panel = listPanel({
    title: "Recent log",
    columns: { Version: "number", Time: "wide", By: "text", Commits: "number wide", Rows: "number", Files: "number", "First commit": "path" },
    everyMs: 2000,
    none: "No such commits in the log.",
    aside: filters,
    async read(table, cursor) {
      const newest = cursor ? Number(cursor) : await lastBefore(table, before.value);
      const filter = { by: by.value.trim(), idPrefix: prefix.value.trim() };
      const isFiltered = Boolean(filter.by || filter.idPrefix);
      // A table made again under its old name has a new prefix and a new log.
      // A long search is not repeated for each new version.
      const from = !cursor && isFiltered && newest > filteredVersions ? `${before.value} ${Math.floor(Date.now() / searchEveryMs)}` : newest;
      const range = JSON.stringify([table.transactionPrefix, from, filter]);
      if (range !== last.range) {
        const filesPerEntry = last.entries.length && !isFiltered ? sum(last.entries, filesOf) / last.entries.length : table.commits / table.version;
        const limit = Math.min(isFiltered ? filteredVersions : pageRows, Math.max(1, Math.floor(filesPerRead / filesPerEntry)));
        last = { range, entries: await readBack(table.name, newest, limit, filter, isFiltered ? filteredReads : 1) };
      }
      const older = (last.entries[0]?.version ?? 1) - 1;
      const rows = last.entries.filter(({ commits }) => !isFiltered || commits.length > 0).map(cells).reverse();
      if (rows.length === 0 && older) rows.push(["", "", "", "", "", "", muted(`None back to version ${count(older + 1)}. Next looks further.`)]);
      return { rows, nextCursor: older ? String(older) : undefined, total: isFiltered || before.value ? undefined : table.version };
    },
  });
  filters.addEventListener("input", panel.rewind);
  return panel;
}

/** Gives the last version before a local time, or without one the newest. @param {Table} table @param {string} time */
async function lastBefore({ name, version }, time) {
  if (!time) return version;
  const query = new URLSearchParams({ since: new Date(time).toISOString(), limit: "1", wait: "0", kind: "schema" });
  const { entries } = await request(`${tablePath(name)}/log?${query}`).catch((error) => {
    if (!(error instanceof Problem) || error.code !== "version_expired") throw error;
    return { entries: [{ version: 1 }] };
  });
  return entries?.length ? entries[0].version - 1 : version;
}

/**
 * Reads back from a version until a page is full. The oldest entry comes first.
 * @param {string} name @param {number} newest @param {number} limit @param {Filter} filter @param {number} reads
 */
async function readBack(name, newest, limit, filter, reads) {
  /** @type {LogEntry[]} */
  let entries = [];
  for (; reads > 0 && newest > 0 && entries.filter(({ commits }) => commits.length > 0).length < pageRows; reads--) {
    const after = Math.max(0, newest - limit);
    const older = await readLog(name, after, newest - after, filter);
    entries = [...older, ...entries];
    newest = (older[0]?.version ?? 1) - 1;
  }
  return entries;
}

/** @param {string} name @param {number} after @param {number} limit @param {Filter} filter @returns {Promise<LogEntry[]>} */
async function readLog(name, after, limit, filter) {
  try {
    const entries = (await request(`${tablePath(name)}/log?after=${after}&limit=${limit}&wait=0&${new URLSearchParams(filter)}`)).entries ?? [];
    // A page of large entries is cut short.
    const rest = entries.length > 0 && entries.length < limit;
    return rest ? [...entries, ...(await readLog(name, after + entries.length, limit - entries.length, filter))] : entries;
  } catch (error) {
    if (!(error instanceof Problem) || error.code !== "version_expired") throw error;
    const fewer = Math.floor(limit * 0.9);
    return fewer > 0 ? readLog(name, after + limit - fewer, fewer, filter) : [];
  }
}

/** @param {LogEntry} entry */
const filesOf = ({ commits }) => sum(commits, (commit) => commit.added.length + commit.removed.length);

/** Compaction, undo and the writing of sent rows bring no rows of their own. @param {Commit} commit */
const rowsOf = (commit) => commit.rows ?? (commit.job || commit.undo || commit.rowsOf ? 0 : sum(commit.added, (file) => file.rows));

/** @param {LogEntry} entry @returns {Child[]} */
function cells({ version, committedAt, commits }) {
  const added = sum(commits, (commit) => commit.added.length);
  const removed = sum(commits, (commit) => commit.removed.length);
  const names = [...new Set(commits.flatMap((commit) => commit.by ?? commit.attempt?.worker ?? []))];
  return [
    count(version),
    muted(clock(committedAt)),
    names.slice(0, shownNames).join(", ") + (names.length > shownNames ? ` and ${count(names.length - shownNames)} more` : ""),
    count(commits.length),
    count(sum(commits, rowsOf)),
    el("span", {},
      added > 0 && el("span", { class: "change good" }, `+${count(added)}`),
      removed > 0 && el("span", { class: "change bad" }, `−${count(removed)}`)),
    el("span", {},
      commits.some((commit) => commit.job) && badge("compaction"),
      commits.some((commit) => commit.undo) && badge("undo"),
      el("code", {}, commits[0]?.id),
      subline(commits[0]?.added[0]?.path ?? commits[0]?.removed[0])),
  ];
}
