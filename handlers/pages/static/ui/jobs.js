// Compaction jobs with their attempts.
/** @import {Attempt, Job, Panel} from "./types.js" */
import { action } from "./action.js";
import { request, tablePath } from "./api.js";
import { el, fill } from "./dom.js";
import { bytes, clock, duration, partition, plural, sum } from "./format.js";
import { refreshNow } from "./poll.js";
import { badge, card, empty, grid, muted, subline } from "./widgets.js";

const maxRows = 10;
const shownAttempts = 3;
const states = ["parked", "leased", "queued", "finished", "cancelled"];

/** @returns {Panel} */
export function jobsPanel() {
  const body = el("div");
  const filter = el("select", { "aria-label": "State" },
    el("option", { value: "" }, "any state"), ...states.map((state) => el("option", {}, state)));
  filter.addEventListener("change", refreshNow);
  return {
    node: card("Jobs", body, filter),
    everyMs: 2000,
    async refresh(table) {
      // Parked and running jobs lead, or newer ones would push them off the list.
      const wanted = filter.value ? [filter.value] : ["parked", "leased", ""];
      const pages = await Promise.all(wanted.map((state) => request(`${tablePath(table.name)}/jobs?state=${state}&limit=${maxRows}`)));
      /** @type {Map<string, Job>} */
      const jobs = new Map(pages.flatMap((page) => page.jobs).map((job) => [job.id, job]));
      const rows = [...jobs.values()].slice(0, maxRows).map(cells);
      fill(body, rows.length
        ? grid({ State: "", Job: "job", Input: "number wide", Attempts: "attempts", "": "number buttons" }, rows)
        : empty(filter.value ? `No ${filter.value} jobs.` : "No jobs."));
    },
  };
}

/** @param {Job} job */
const cells = (job) => [
  el("div", {}, badge(job.state), job.state === "parked" && job.retryAt && subline(`until ${clock(job.retryAt)}`)),
  el("div", {}, el("code", { title: job.id }, partition(job.partition)), subline(`${job.kind} · ${clock(job.createdAt)}`)),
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
  const button = (label, verb) => action(label, "POST", `/jobs/${encodeURIComponent(id)}/${verb}`, (job) => `The job is ${job.state}.`);
  return el("div", {}, state === "parked" && button("Retry", "retry"), button("Cancel", "cancel"));
}
