// Compaction jobs with their attempts.
/** @import {Attempt, Job, Table} from "./types.js" */
import { action } from "./action.js";
import { el } from "./dom.js";
import { bytes, clock, duration, partition, plural, sum } from "./format.js";
import { listPanel, pageRows, readPage } from "./list.js";
import { badge, muted, subline } from "./widgets.js";

const shownAttempts = 3;
// Those that need a look come first, or newer ones would hide them.
const states = ["parked", "leased", "queued", "finished", "cancelled"];

export function jobsPanel() {
  const filter = el("select", { "aria-label": "State" },
    el("option", { value: "" }, "any state"), ...states.map((state) => el("option", {}, state)));
  const panel = listPanel({
    title: "Jobs",
    columns: { State: "", Job: "job", Input: "number wide", Attempts: "attempts", "": "number buttons" },
    everyMs: 2000,
    none: "No jobs.",
    aside: filter,
    async read(table, cursor) {
      const { jobs, nextCursor } = await readJobs(table, filter.value ? [filter.value] : states, cursor);
      /** @type {Record<string, number>} */
      const totals = { parked: table.parkedJobs, queued: sum(Object.values(table.queuedJobs ?? {}), Number) };
      return { rows: jobs.map((job) => cells(job, table)), nextCursor, total: totals[filter.value] };
    },
  });
  filter.addEventListener("change", panel.rewind);
  return panel;
}

/**
 * Reads a page of jobs, state after state. Its cursor is a state, a space, and the server's cursor within that state.
 * @param {Table} table @param {string[]} wanted @param {string} cursor
 */
async function readJobs(table, wanted, cursor) {
  const [from, within] = cursor ? cursor.split(" ") : [wanted[0], ""];
  /** @type {Job[]} */
  const jobs = [];
  for (const state of wanted.slice(wanted.indexOf(from))) {
    const room = pageRows - jobs.length;
    const page = await readPage(table, "jobs", state === from ? within : "", { state, limit: room || 1 });
    if (room === 0 && page.jobs.length > 0) return { jobs, nextCursor: `${state} ` };
    jobs.push(...page.jobs);
    if (page.nextCursor) return { jobs, nextCursor: `${state} ${page.nextCursor}` };
  }
  return { jobs };
}

/** @param {Job} job @param {Table} table */
const cells = (job, table) => [
  el("div", {}, badge(job.state), job.state === "parked" && job.retryAt && subline(`until ${clock(job.retryAt)}`)),
  el("div", {},
    el("code", { title: job.id }, partition(job.partition, table.partitionBy)),
    subline(`group ${job.group} · ${job.kind} · ${clock(job.createdAt)}`)),
  el("div", {}, plural(job.inputs.length, "file"), subline(bytes(sum(job.inputs, (file) => file.size)))),
  attempts(job),
  buttons(job),
];

/** @param {Job} job */
function attempts(job) {
  if (job.attempts.length === 0) return muted(job.state === "queued" ? `Waits for a compactor in group “${job.group}”` : "None");
  const lines = job.attempts.map((attempt) => attemptLine(attempt, job)).reverse();
  const earlier = lines.splice(shownAttempts);
  return el("div", {}, ...lines, earlier.length > 0 && el("details", {}, el("summary", {}, `${earlier.length} earlier`), ...earlier));
}

/** @param {Attempt} attempt @param {Job} job */
function attemptLine({ attempt, worker, startedAt, endedAt, outcome, reason }, { rowsDone }) {
  const time = endedAt
    ? duration((Date.parse(endedAt) - Date.parse(startedAt)) / 1000)
    : `since ${clock(startedAt)}${rowsDone ? `, ${plural(rowsDone, "row")} done` : ""}`;
  return el("div", { class: "attempt" },
    muted(`#${attempt}`), badge(outcome || "running"), el("span", {}, worker), muted(time), reason && el("code", {}, reason));
}

/** @param {Job} job */
function buttons({ id, state }) {
  if (state === "finished" || state === "cancelled") return null;
  /** @param {string} label @param {string} verb */
  const button = (label, verb) =>
    action(label, { method: "POST", path: `/jobs/${encodeURIComponent(id)}/${verb}`, describe: (job) => `The job is ${job.state}.` });
  return el("div", {}, state === "parked" && button("Retry", "retry"), button("Cancel", "cancel"));
}
