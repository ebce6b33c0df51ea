// The partitions with the most files.
/** @import {Panel, PartitionCounts} from "./types.js" */
import { request, tablePath } from "./api.js";
import { el, fill } from "./dom.js";
import { bytes, count, partition } from "./format.js";
import { bar, card, empty, grid, muted } from "./widgets.js";

const maxRows = 6;
// The server lists partitions by key, so finding the fullest means reading them; one page bounds the cost.
const maxRead = 10_000;

/** @returns {Panel} */
export function partitionsPanel() {
  const body = el("div");
  const note = muted();
  return {
    node: card("Fullest partitions", body, note),
    everyMs: 5000,
    async refresh(table) {
      /** @type {{partitions: PartitionCounts[], nextCursor?: string}} */
      const { partitions, nextCursor } = await request(`${tablePath(table.name)}/partitions?limit=${maxRead}`);
      const fullest = partitions.sort((a, b) => b.files - a.files).slice(0, maxRows);
      const rows = fullest.map((p) => [
        el("code", { title: partition(p.partition) }, partition(p.partition)),
        bar(p.files, fullest[0].files),
        count(p.files),
        bytes(p.bytes),
      ]);
      fill(note, partitions.length > 0 && `of ${nextCursor ? "the first " : ""}${count(partitions.length)}`);
      fill(body, rows.length ? grid({ Partition: "path", "": "wide", Files: "number", Size: "number" }, rows) : empty("No files."));
    },
  };
}
