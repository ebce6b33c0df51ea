// The log, newest first.
/** @import {Child} from "./dom.js" */
/** @import {Commit, LogEntry} from "./types.js" */
import { Problem, request, tablePath } from "./api.js";
import { el } from "./dom.js";
import { clock, count, sum } from "./format.js";
import { listPanel, pageRows } from "./list.js";
import { badge, muted, subline } from "./widgets.js";

// One entry can hold 10,000 commits, so a busy table's pages have fewer rows.
const filesPerRead = 2000;
const shownNames = 20;
// A filter looks this far back for each page.
const filteredVersions = 200;

export function logPanel() {
  const by = el("input", { type: "search", placeholder: "by anyone", "aria-label": "Only commits by" });
  const prefix = el("input", { type: "search", placeholder: "with any id", "aria-label": "Only ids that start with" });
  const filters = el("div", { class: "fields" }, by, prefix);
  /** @type {{range: string, entries: LogEntry[]}} */
  let last = { range: "", entries: [] };
  const panel = listPanel({
    title: "Recent log",
    columns: { Version: "number", Time: "wide", By: "text", Commits: "number wide", Rows: "number", Files: "number", "First commit": "path" },
    everyMs: 2000,
    none: "No recent commits.",
    aside: filters,
    async read(table, cursor) {
      const newest = cursor ? Number(cursor) : table.version;
      const filter = { by: by.value.trim(), idPrefix: prefix.value.trim() };
      const isFiltered = Boolean(filter.by || filter.idPrefix);
      // A table made again under its old name has a new prefix and a new log.
      const range = JSON.stringify([table.transactionPrefix, newest, filter]);
      if (range !== last.range) {
        const filesPerEntry = last.entries.length ? sum(last.entries, filesOf) / last.entries.length : table.commits / table.version;
        const limit = Math.min(newest, isFiltered ? filteredVersions : pageRows, Math.max(1, Math.floor(filesPerRead / filesPerEntry)));
        last = { range, entries: newest ? await readLog(table.name, newest - limit, limit, filter) : [] };
      }
      const older = (last.entries[0]?.version ?? 1) - 1;
      const rows = last.entries.filter(({ commits }) => !isFiltered || commits.length > 0).map(cells).reverse();
      return { rows, nextCursor: older ? String(older) : undefined, total: isFiltered ? undefined : table.version };
    },
  });
  filters.addEventListener("input", panel.rewind);
  return panel;
}

/** @param {string} name @param {number} after @param {number} limit @param {Record<string, string>} filter @returns {Promise<LogEntry[]>} */
async function readLog(name, after, limit, filter) {
  try {
    return (await request(`${tablePath(name)}/log?after=${after}&limit=${limit}&wait=0&${new URLSearchParams(filter)}`)).entries ?? [];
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
