// The partitions, fullest first.
/** @import {PartitionCounts} from "./types.js" */
import { el, fill } from "./dom.js";
import { bytes, count, partition } from "./format.js";
import { listPanel, pageRows, readPage } from "./list.js";
import { slice } from "./pager.js";
import { bar, muted } from "./widgets.js";

// The server lists partitions by key, so finding the fullest means reading them; one page bounds the cost.
const maxRead = 10_000;

export function partitionsPanel() {
  const note = muted();
  return listPanel({
    title: "Fullest partitions",
    columns: { Partition: "path", "": "wide", Files: "number", Size: "number" },
    everyMs: 5000,
    none: "No files.",
    aside: note,
    async read(table, cursor) {
      /** @type {{partitions: PartitionCounts[], nextCursor?: string}} */
      const { partitions, nextCursor: more } = await readPage(table, "partitions", "", { limit: maxRead });
      fill(note, more && `among the first ${count(partitions.length)}`);
      const { items, nextCursor } = slice(partitions.sort((a, b) => b.files - a.files), cursor, pageRows);
      const rows = items.map((p) =>
        [el("code", {}, partition(p.partition, table.partitionBy)), bar(p.files, partitions[0].files), count(p.files), bytes(p.bytes)]);
      return { rows, nextCursor, total: partitions.length };
    },
  });
}
