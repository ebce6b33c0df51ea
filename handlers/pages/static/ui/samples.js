// Remembers each table's recent counts. The commit rate is the growth of one of them, so it costs the same at any load.
/** @import {Table} from "./types.js" */

/** @typedef {{at: number, commits: number, rate: number | undefined, files: number, backlog: number}} Sample */

const keptMs = 300_000;
// A rate over a shorter time is mostly noise.
const minGapMs = 500;

/** Keyed by a prefix that a table made again under its old name does not share. @type {Map<string, Sample[]>} */
const byTable = new Map();

/** Adds a sample, and returns all of the table's. @param {Table} table */
export function record({ transactionPrefix, commits, files, backlog }) {
  const at = Date.now();
  const samples = (byTable.get(transactionPrefix) ?? []).filter((sample) => at - sample.at <= keptMs);
  const last = samples.at(-1);
  if (!last || at - last.at >= minGapMs) {
    const rate = last && (Math.max(0, commits - last.commits) * 1000) / (at - last.at);
    samples.push({ at, commits, rate, files, backlog });
  }
  byTable.set(transactionPrefix, samples);
  return samples;
}
