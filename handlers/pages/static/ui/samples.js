// Remembers each table's recent counts. A rate is the growth of one of them, so it costs the same at any load.
/** @import {Table} from "./types.js" */

/** @typedef {{at: number, commits: number, rows: number, rate?: number, rowRate?: number, files: number, backlog: number}} Sample */

const keptMs = 300_000;
// A rate over a shorter time is mostly noise.
const minGapMs = 500;

/** Keyed by a prefix that a table made again under its old name does not share. @type {Map<string, Sample[]>} */
const byTable = new Map();

/** Adds a sample, and returns all of the table's. @param {Table} table */
export function record({ transactionPrefix, commits, rows, files, backlog }) {
  const at = Date.now();
  const samples = (byTable.get(transactionPrefix) ?? []).filter((sample) => at - sample.at <= keptMs);
  const last = samples.at(-1);
  if (!last || at - last.at >= minGapMs) {
    const perSecond = (/** @type {number} */ growth) => (Math.max(0, growth) * 1000) / (at - (last?.at ?? 0));
    const rates = last && { rate: perSecond(commits - last.commits), rowRate: perSecond(rows - last.rows) };
    samples.push({ at, commits, rows, files, backlog, ...rates });
  }
  byTable.set(transactionPrefix, samples);
  return samples;
}
