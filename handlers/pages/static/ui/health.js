// Says in words what is wrong with a table, and what to do about it.
/** @import {Table} from "./types.js" */
import { el } from "./dom.js";
import { count, duration, plural } from "./format.js";
import { badge, notice } from "./widgets.js";

const lateQueueSeconds = 10;
const lateRowsSeconds = 120;

/** @param {Table} table */
export const canThrottle = (table) => table.compaction.enabled && table.throttle.stopFiles > 0;

/** @param {Table} table */
const isLate = (table) => table.oldestQueuedSeconds > lateQueueSeconds;

/** @param {Table} table */
const isStale = (table) => (table.oldestUnwrittenSeconds ?? 0) > lateRowsSeconds;

/** @param {Table} table */
export const needsAttention = (table) =>
  table.admission !== "open" || table.parkedJobs > 0 || table.quarantined > 0 || isLate(table) || isStale(table) || table.lastError !== "";

/** @param {Table} table */
export const badges = (table) =>
  el("span", { class: "badges" },
    badge(table.admission),
    table.parkedJobs > 0 && badge("parked", `${count(table.parkedJobs)} parked`),
    table.quarantined > 0 && badge("error", `${count(table.quarantined)} quarantined`),
    (isLate(table) || isStale(table)) && badge("stalled", "late"),
    table.lastError && badge("error"));

/** Names the groups whose jobs wait, since a compactor of another group does not help. @param {Table} table */
function remedy({ queuedJobs }) {
  const waiting = Object.entries(queuedJobs ?? {}).sort(([, a], [, b]) => b - a);
  if (waiting.length === 0) return ["No job waits for a compactor. See below whether jobs fail or run long, or write larger files."];
  return waiting.flatMap(([group, jobs]) =>
    [`The group “${group}” has ${plural(jobs, "job")} waiting: start `, el("code", {}, `weir compactor --group ${group}`), ". "]);
}

/** @param {Table} table */
export function notices(table) {
  const { slowFiles, stopFiles } = table.throttle;
  const behind = `Compaction is behind by ${plural(table.backlog, "small file")}.`;
  return [
    table.admission === "slow" && notice("warn", "Writers are being slowed.",
      `${behind} From ${count(slowFiles)}, new files are let in at a pace that follows compaction; ` +
      `at ${count(stopFiles)} they stop. `, ...remedy(table)),
    table.admission === "stopped" && notice("bad", "Writers are stopped.",
      `${behind} The backlog reached the limit of ${count(stopFiles)}, so commits that add files wait, then get a 429, ` +
      `until it falls to about ${count(Math.floor(stopFiles * 0.9))}. Removals and compaction go on. `, ...remedy(table)),
    table.quarantined > 0 && notice("bad", `${plural(table.quarantined, "file")} could not be read.`,
      "They are still in the table, so readers may fail on them too. The list below says why."),
    table.parkedJobs > 0 && notice("warn", `${plural(table.parkedJobs, "job")} parked after failing repeatedly.`,
      "The attempts below say why. Fix the cause and retry, or wait for the next automatic try."),
    isLate(table) && notice("warn", "Commits are waiting.",
      `The oldest has been queued for ${duration(table.oldestQueuedSeconds)}. Check Postgres, the object store and batching.windowMs.`),
    isStale(table) && notice("warn", "Readers see old rows.",
      `${plural(table.unwrittenRows ?? 0, "committed row")} ${table.unwrittenRows === 1 ? "is" : "are"} not in files yet, the oldest for ` +
      `${duration(table.oldestUnwrittenSeconds ?? 0)}. Check the object store and compaction.`),
    table.lastError && notice("bad", "Background work is failing.", table.lastError),
  ];
}
