// A few of the table's rows. Reading them has new rows written as files, so it is done once, and again only on request or after an undo.
/** @import {Panel, Table} from "./types.js" */
import { parseExactly, request, tablePath } from "./api.js";
import { el, fill } from "./dom.js";
import { refreshNow } from "./poll.js";
import { card, empty, grid, muted } from "./widgets.js";

const maxColumns = 100;
const maxCellLength = 200;

/** @param {unknown} value */
function cell(value) {
  if (value === undefined) return muted("null");
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return text.length > maxCellLength ? `${text.slice(0, maxCellLength)}…` : text;
}

/** @param {Table} table */
async function readRows({ name, schema }) {
  /** @type {{rows: Record<string, unknown>[]}} */
  const { rows } = await request(`${tablePath(name)}/rows?limit=10`, "GET", undefined, parseExactly);
  if (rows.length === 0) return empty("No rows.");
  const names = (schema ?? []).slice(0, maxColumns).map((column) => column.name);
  return grid(new Map(names.map((name) => [name, ""])), rows.map((row) => names.map((name) => cell(Object.hasOwn(row, name) ? row[name] : undefined))));
}

/** @returns {Panel & {forget: () => void}} */
export function rowsPanel() {
  const body = el("div");
  const again = el("button", {}, "Read again");
  let shown = "";
  function forget() {
    shown = "";
    refreshNow();
  }
  again.addEventListener("click", forget);
  const node = card("Rows of the newest files", body, again);
  return {
    node,
    forget,
    everyMs: 2000,
    async refresh(table) {
      node.hidden = !table.schema;
      if (node.hidden || shown === table.transactionPrefix) return;
      shown = table.transactionPrefix;
      fill(body, await readRows(table).catch((error) => empty(error.message)));
    },
  };
}
