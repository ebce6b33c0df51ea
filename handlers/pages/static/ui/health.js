// Says in words what is wrong with a table, and what to do about it.
/** @import {Table} from "./types.js" */
import { el } from "./dom.js";
import { count, duration, plural } from "./format.js";
import { badge } from "./widgets.js";

const lateQueueSeconds = 10;

/** @param {Table} table */
export const canThrottle = (table) => table.compaction.enabled && table.throttle.stopFiles > 0;

/** @param {Table} table */
export const badges = (table) =>
  el("span", { class: "badges" },
    badge(table.admission),
    table.parkedJobs > 0 && badge("parked", `${count(table.parkedJobs)} parked`),
    table.lastError && badge("error"));

/** @param {string} tone @param {string} title @param {string} text */
const notice = (tone, title, text) => el("p", { class: `notice ${tone}` }, el("strong", {}, title), " ", text);

/** @param {Table} table */
export function notices(table) {
  const { slowFiles, stopFiles } = table.throttle;
  const waiting = `Compaction is behind by ${plural(table.backlog, "small file")}.`;
  const remedy = "Check below that jobs are being leased and finish, then add compactors or write larger files.";
  return [
    table.admission === "slow" && notice("warn", "Writers are being slowed.",
      `${waiting} From ${count(slowFiles)}, new files are let in at a pace that follows compaction; ` +
      `at ${count(stopFiles)} they stop. ${remedy}`),
    table.admission === "stopped" && notice("bad", "Writers are stopped.",
      `${waiting} The backlog reached the limit of ${count(stopFiles)}, so commits that add files wait, then get a 429, ` +
      `until it falls to about ${count(Math.floor(stopFiles * 0.9))}. Removals and compaction go on. ${remedy}`),
    table.parkedJobs > 0 && notice("warn", `${plural(table.parkedJobs, "job")} parked after failing repeatedly.`,
      "The attempts below say why. Fix the cause and retry, or wait for the next automatic try."),
    table.oldestQueuedSeconds > lateQueueSeconds && notice("warn", "Commits are waiting.",
      `The oldest has been queued for ${duration(table.oldestQueuedSeconds)}. Check Postgres, the object store and batching.windowMs.`),
    table.lastError && notice("bad", "Background work is failing.", table.lastError),
  ];
}
