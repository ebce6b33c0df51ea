// The log, newest first.
/** @import {Child} from "./dom.js" */
/** @import {LogEntry} from "./types.js" */
import { Problem, request, tablePath } from "./api.js";
import { el } from "./dom.js";
import { clock, count, sum } from "./format.js";
import { listPanel, pageRows } from "./list.js";
import { badge, muted } from "./widgets.js";

// One entry can hold 10,000 commits, so a busy table's pages have fewer rows.
const filesPerRead = 2000;
const shownNames = 3;

export function logPanel() {
  /** @type {{range: string, entries: LogEntry[]}} */
  let last = { range: "", entries: [] };
  return listPanel({
    title: "Recent log",
    columns: { Version: "number", Time: "wide", By: "text", Commits: "number wide", Files: "number", "First path": "path" },
    everyMs: 2000,
    none: "No recent commits.",
    async read(table, cursor) {
      const newest = cursor ? Number(cursor) : table.version;
      // A table made again under its old name has a new prefix and a new log.
      const range = `${table.transactionPrefix}${newest}`;
      if (range !== last.range) {
        const filesPerEntry = last.entries.length ? sum(last.entries, filesOf) / last.entries.length : table.commits / table.version;
        const limit = Math.min(newest, pageRows, Math.max(1, Math.floor(filesPerRead / filesPerEntry)));
        last = { range, entries: newest ? await readLog(table.name, newest - limit, limit) : [] };
      }
      const older = (last.entries[0]?.version ?? 1) - 1;
      return { rows: last.entries.map(cells).reverse(), nextCursor: older ? String(older) : undefined, total: table.version };
    },
  });
}

/** @param {string} name @param {number} after @param {number} limit @returns {Promise<LogEntry[]>} */
async function readLog(name, after, limit) {
  try {
    return (await request(`${tablePath(name)}/log?after=${after}&limit=${limit}&wait=0`)).entries ?? [];
  } catch (error) {
    if (!(error instanceof Problem) || error.code !== "version_expired") throw error;
    return limit > 1 ? readLog(name, after + 1, limit - 1) : [];
  }
}

/** @param {LogEntry} entry */
const filesOf = ({ commits }) => sum(commits, (commit) => commit.added.length + commit.removed.length);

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
    el("span", {},
      added > 0 && el("span", { class: "change good" }, `+${count(added)}`),
      removed > 0 && el("span", { class: "change bad" }, `−${count(removed)}`)),
    el("span", {},
      commits.some((commit) => commit.job) && badge("compaction"),
      el("code", {}, commits[0]?.added[0]?.path ?? commits[0]?.removed[0])),
  ];
}
