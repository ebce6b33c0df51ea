// A card on a table's page that shows a list, page by page.
/** @import {Child} from "./dom.js" */
/** @import {Panel, Table} from "./types.js" */
import { request, tablePath } from "./api.js";
import { el, fill } from "./dom.js";
import { pager } from "./pager.js";
import { refreshNow } from "./poll.js";
import { card, empty, grid } from "./widgets.js";

export const pageRows = 10;

/**
 * @typedef {object} List
 * @property {string} title
 * @property {Record<string, string>} columns
 * @property {number} everyMs
 * @property {(table: Table, cursor: string) => Promise<{rows: Child[][], nextCursor?: string, total?: number}>} read
 * @property {string} [none] is shown for an empty list; without it, the card is hidden
 * @property {Child} [aside]
 * @property {Child} [advice]
 */

/** @param {List} list @returns {Panel & {rewind: () => void}} */
export function listPanel({ title, columns, everyMs, read, none, aside, advice }) {
  const body = el("div");
  const pages = pager(refreshNow);
  const node = card(title, el("div", {}, advice, body, pages.node), aside);
  node.hidden = !none;
  return {
    node,
    everyMs,
    rewind: pages.rewind,
    async refresh(table) {
      const cursor = pages.cursor();
      const { rows, nextCursor, total } = await read(table, cursor).catch((error) => {
        // A cursor can expire.
        if (cursor) pages.rewind();
        throw error;
      });
      if (cursor !== pages.cursor()) return;
      node.hidden = rows.length === 0 && !none;
      fill(body, rows.length ? grid(columns, rows) : empty(none));
      pages.show(rows.length, nextCursor, total);
    },
  };
}

/** Reads a page of one of a table's lists. @param {Table} table @param {string} list @param {string} cursor */
export const readPage = (table, list, cursor, query = {}, parse = JSON.parse) =>
  request(`${tablePath(table.name)}/${list}?${new URLSearchParams({ limit: String(pageRows), ...query, ...(cursor && { cursor }) })}`,
    "GET", undefined, parse);
