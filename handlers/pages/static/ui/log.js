// The newest log entries. On a busy table they are a sample: one entry can hold 10,000 commits.
/** @import {LogEntry, Panel} from "./types.js" */
import { Problem, request, tablePath } from "./api.js";
import { el, fill } from "./dom.js";
import { clock, count, sum } from "./format.js";
import { badge, card, empty, grid, muted } from "./widgets.js";

const maxRows = 6;
const filesPerRead = 2000;

/** @returns {Panel} */
export function logPanel() {
  const body = el("div");
  const note = muted();
  /** @type {ReturnType<typeof summarize>[]} */
  let rows = [];
  let seen = 0;
  let prefix = "";
  return {
    node: card("Recent log", body, note),
    everyMs: 2000,
    async refresh(table) {
      // A table made again under its old name has a new prefix and a new log.
      if (table.transactionPrefix !== prefix) [prefix, seen, rows] = [table.transactionPrefix, 0, []];
      if (table.version > seen) {
        const filesPerEntry = rows.length ? sum(rows, (row) => row.added + row.removed) / rows.length : table.commits / table.version;
        const limit = Math.max(1, Math.min(maxRows, Math.floor(filesPerRead / filesPerEntry)));
        const entries = await readLog(table.name, Math.max(seen, table.version - limit), limit);
        rows = [...entries.map(summarize).reverse(), ...rows].slice(0, maxRows);
        seen = entries.at(-1)?.version ?? table.version;
      }
      fill(note, rows.some((row, i) => row.version !== rows[0].version - i) && "sampled");
      fill(body, rows.length
        ? grid({ Version: "number", Time: "wide", Commits: "number", Files: "number", "First path": "path" }, rows.map(cells))
        : empty("No recent commits."));
    },
  };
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
const summarize = ({ version, committedAt, commits }) => ({
  version,
  committedAt,
  commits: commits.length,
  compaction: commits.some((commit) => commit.job),
  added: sum(commits, (commit) => commit.added.length),
  removed: sum(commits, (commit) => commit.removed.length),
  path: commits[0]?.added[0]?.path ?? commits[0]?.removed[0] ?? "",
});

/** @param {ReturnType<typeof summarize>} row */
const cells = (row) => [
  count(row.version),
  muted(clock(row.committedAt)),
  count(row.commits),
  el("span", {},
    row.added > 0 && el("span", { class: "change good" }, `+${count(row.added)}`),
    row.removed > 0 && el("span", { class: "change bad" }, `−${count(row.removed)}`)),
  el("span", { title: row.path }, row.compaction && badge("compaction"), el("code", {}, row.path)),
];
