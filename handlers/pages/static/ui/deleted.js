// The tables that can be undeleted.
/** @import {Table} from "./types.js" */
import { action } from "./action.js";
import { request, tablePath } from "./api.js";
import { el, fill } from "./dom.js";
import { count, duration } from "./format.js";
import { poll } from "./poll.js";
import { card, grid } from "./widgets.js";

/** Hidden while there are none. @param {AbortSignal} signal @param {(name: string) => boolean} wanted */
export function deletedTables(signal, wanted) {
  const body = el("div");
  const node = Object.assign(card("Deleted tables", body), { hidden: true });
  poll(signal, 3000, async () => {
    // A table's page hides the list while the table exists.
    if (node.parentElement?.hidden) return;
    /** @type {{tables: (Table & {keptUntil: string})[]}} */
    const { tables } = await request("/tables?deleted=true&limit=1000");
    const rows = tables.filter(({ name }) => wanted(name)).map(({ name, rows, keptUntil }) => [
      name,
      count(rows),
      duration(Math.max(0, Date.parse(keptUntil) - Date.now()) / 1000),
      action("Undelete", { method: "POST", path: `${tablePath(name)}/undelete`, describe: () => `${name} is back.` }),
    ]);
    node.hidden = rows.length === 0;
    fill(body, grid({ Table: "text", Rows: "number", "Time left": "number", "": "number" }, rows));
  });
  return node;
}
