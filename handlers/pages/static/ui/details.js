// The table's settings, and the lists that are usually empty and then hidden.
/** @import {Panel} from "./types.js" */
import { parseExactly } from "./api.js";
import { el, fill } from "./dom.js";
import { clock, count } from "./format.js";
import { listPanel, readPage } from "./list.js";
import { badge, card, grid } from "./widgets.js";

const groups = /** @type {const} */ (["ingest", "batching", "compaction", "throttle", "retention", "delta", "iceberg"]);

/** @param {Record<string, number> | undefined} counts @param {string} joint */
const listed = (counts, joint) => Object.entries(counts ?? {}).map(([name, n]) => `${name}${joint}${count(n)}`).join(", ");

/** @returns {Panel} */
export function settingsPanel() {
  const body = el("div");
  return {
    node: card("Settings", body),
    everyMs: 5000,
    async refresh(table) {
      const rows = [
        ["Partitioned by", table.partitionBy.join(", ")],
        ["Key", table.key?.join(", ")],
        ["Ordered by", table.sequenceBy],
        ["Tags", listed(table.tags, " at version ")],
        ["Rescued values", listed(table.rescued, ": ")],
        ...groups.map((group) => [group, Object.entries(table[group]).map(([name, value]) => `${name} ${JSON.stringify(value)}`).join(", ")]),
      ];
      fill(body, grid({ Setting: "", Value: "text" }, rows.filter(([, value]) => value)));
    },
  };
}

/**
 * @template T
 * @param {string} title @param {string} list @param {Record<string, string>} columns @param {(item: T) => import("./dom.js").Child[]} cells
 */
const shortList = (title, list, columns, cells) =>
  listPanel({
    title,
    columns,
    everyMs: 5000,
    async read(table, cursor) {
      const page = await readPage(table, list, cursor, {}, parseExactly);
      return { rows: page[list].map(cells), nextCursor: page.nextCursor };
    },
  });

/** @param {unknown} parsed by parseExactly */
const exactly = (parsed) => count(BigInt(JSON.stringify(parsed)));

export const detailPanels = () => [
  shortList("Open stages", "stages", { Stage: "text", State: "", Expires: "" },
    (/** @type {{name: string, state: string, expiresAt: string}} */ stage) => [stage.name, badge(stage.state), clock(stage.expiresAt)]),
  shortList("Erasures", "erasures", { Started: "", Columns: "text", State: "", Rows: "number", Detail: "text" },
    (/** @type {{createdAt: string, columns: string[], state: string, rows: number, detail?: string}} */ erasure) =>
      [clock(erasure.createdAt), erasure.columns.join(", "), badge(erasure.state), exactly(erasure.rows), erasure.detail]),
  shortList("Offsets", "offsets", { Source: "text", Offset: "number" },
    (/** @type {{source: string, offset: number}} */ { source, offset }) => [source, exactly(offset)]),
];
