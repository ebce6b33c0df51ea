// One table's page.
/** @import {Table} from "./types.js" */
import { action } from "./action.js";
import { request, tablePath } from "./api.js";
import { el, fill } from "./dom.js";
import { bytes, count, duration, plural, short } from "./format.js";
import { badges, notices } from "./health.js";
import { jobsPanel } from "./jobs.js";
import { logPanel } from "./log.js";
import { partitionsPanel } from "./partitions.js";
import { poll } from "./poll.js";
import { quarantinePanel } from "./quarantine.js";
import { trends } from "./trends.js";
import { stat, subline } from "./widgets.js";

/** @param {AbortSignal} signal @param {string} name */
export function tablePage(signal, name) {
  const heading = el("div", {}, el("h1", {}, name));
  const summary = el("div", { class: "stack" });
  const charts = trends();
  const panels = [quarantinePanel(name), logPanel(), partitionsPanel(), jobsPanel()];
  const [quarantine, log, partitions, jobs] = panels.map((panel) => panel.node);
  const body = el("div", { class: "stack", hidden: "" },
    summary, charts.node, quarantine, el("div", { class: "split" }, log, partitions), jobs);

  /** @type {Table} */
  let table;
  poll(signal, 1000, async () => {
    table = await request(tablePath(name));
    if (body.hidden) {
      body.hidden = false;
      for (const panel of panels) poll(signal, panel.everyMs, () => panel.refresh(table));
    }
    fill(heading, el("h1", {}, name, badges(table)), subline(el("code", {}, table.location)));
    fill(summary, ...notices(table), stats(table));
    charts.draw(table);
  });

  const compact = action("Compact now", "POST", `${tablePath(name)}/compactions`, ({ jobs }) =>
    jobs.length ? `Planned ${plural(jobs.length, "job")}.` : "Nothing to plan: no partition has two small files that are free.");
  compact.className = "primary";
  return [el("div", { class: "title" }, heading, compact), body];
}

/** @param {Table} table */
const stats = (table) =>
  el("div", { class: "stats" },
    stat("Version", count(table.version), table.schema ? `Delta log at ${count(table.publishedVersion)}` : "no schema, so no Delta log"),
    stat("Commits", count(table.commits), "since the table was created"),
    stat("Size", bytes(table.bytes), `${short(table.rows)} rows`),
    stat("Queued commits", count(table.queued), table.queued ? `oldest ${duration(table.oldestQueuedSeconds)}` : "nothing waits"));
