// One table's page.
/** @import {Table} from "./types.js" */
import { action } from "./action.js";
import { Problem, request, tablePath } from "./api.js";
import { deletedTables } from "./deleted.js";
import { detailPanels, settingsPanel } from "./details.js";
import { el, fill } from "./dom.js";
import { filesPanel } from "./files.js";
import { bytes, count, duration, plural, rate } from "./format.js";
import { badges, notices } from "./health.js";
import { jobsPanel } from "./jobs.js";
import { lettersPanel } from "./letters.js";
import { logPanel } from "./log.js";
import { partitionsPanel } from "./partitions.js";
import { poll, refreshNow } from "./poll.js";
import { quarantinePanel } from "./quarantine.js";
import { rowsPanel } from "./rows.js";
import { record } from "./samples.js";
import { schemaPanel } from "./schema.js";
import { snippetsPanel } from "./snippets.js";
import { storeNotices } from "./stores.js";
import { trends } from "./trends.js";
import { undoPanel } from "./undo.js";
import { stat, subline } from "./widgets.js";

/** @param {AbortSignal} signal @param {string} name */
export function tablePage(signal, name) {
  const heading = el("div", {}, el("h1", {}, name));
  const compact = compactButton(name);
  const summary = el("div", { class: "stack" });
  const charts = trends();
  const preview = rowsPanel();
  const panels = [
    quarantinePanel(name), lettersPanel(), logPanel(), partitionsPanel(), jobsPanel(),
    filesPanel(), schemaPanel(), snippetsPanel(), undoPanel(name, preview.forget), preview, settingsPanel(), ...detailPanels(),
  ];
  const [quarantine, letters, log, partitions, jobs, files, schema, snippets, undo, rows, ...details] = panels.map((panel) => panel.node);
  const body = el("div", { class: "stack", hidden: "" },
    summary, charts.node, quarantine, letters, rows, el("div", { class: "split" }, log, partitions), jobs,
    el("div", { class: "split" }, files, schema), ...details, snippets, undo);
  const deleted = el("div", { hidden: "" }, deletedTables(signal, (found) => found === name));

  /** @type {Table | undefined} */
  let table;
  poll(signal, 1000, async () => {
    const known = table;
    table = await readTable(name);
    body.hidden = compact.hidden = !table;
    deleted.hidden = Boolean(table);
    if (!table) return fill(heading, el("h1", {}, name), subline("There is no such table."));
    fill(heading, el("h1", {}, name, badges(table)), subline(el("code", {}, table.location)));
    fill(summary, ...notices(table), stats(table));
    charts.draw(table);
    if (!known) refreshNow();
  });
  for (const panel of panels) poll(signal, panel.everyMs, async () => table && panel.refresh(table).catch(unlessDeleted));
  return [el("div", { class: "title" }, heading, compact), storeNotices(signal), deleted, body];
}

/** @param {string} name @returns {Promise<Table | undefined>} */
const readTable = (name) => request(tablePath(name)).catch(unlessDeleted);

/** @param {unknown} error */
function unlessDeleted(error) {
  if (!(error instanceof Problem) || error.code !== "table_not_found") throw error;
}

/** @param {string} name */
function compactButton(name) {
  const button = action("Compact now", {
    method: "POST",
    path: `${tablePath(name)}/compactions`,
    describe: ({ planned }) =>
      planned ? `Planned ${plural(planned, "job")}.` : "Nothing to plan: no partition has two small files that are free.",
  });
  return Object.assign(button, { className: "primary", hidden: true });
}

/** @param {Table} table */
const stats = (table) =>
  el("div", { class: "stats" },
    stat("Version", count(table.version), table.schema ? `published to Delta through ${count(table.publishedVersion)}` : "no schema, so no Delta log"),
    stat("Rows", count(table.rows), `${rate(record(table).at(-1)?.rowRate)} more a second`),
    stat("Size", bytes(table.bytes), `from ${plural(table.commits, "commit")}`),
    freshness(table));

/** Says how long the oldest data that no file has yet has waited. @param {Table} table */
function freshness({ queued, oldestQueuedSeconds, unwrittenRows = 0, oldestUnwrittenSeconds = 0 }) {
  const behind = queued + unwrittenRows > 0 ? `${duration(Math.max(oldestQueuedSeconds, oldestUnwrittenSeconds))} behind` : "current";
  return stat("Freshness", behind, `${plural(queued, "commit")} queued, ${plural(unwrittenRows, "row")} not yet in files`);
}
