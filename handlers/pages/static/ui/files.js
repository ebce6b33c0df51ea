// The live files, in order of path.
/** @import {DataFile} from "./types.js" */
import { el } from "./dom.js";
import { bytes, count } from "./format.js";
import { listPanel, readPage } from "./list.js";

export const filesPanel = () =>
  listPanel({
    title: "Live files",
    columns: { Path: "path", Rows: "number", Size: "number" },
    everyMs: 5000,
    none: "No files.",
    async read(table, cursor) {
      /** @type {{files: DataFile[], nextCursor?: string}} */
      const { files, nextCursor } = await readPage(table, "files", cursor, { deletionVectors: "true" });
      const rows = files.map((file) => [el("code", {}, file.path), count(file.rows - (file.deletedRows ?? 0)), bytes(file.size)]);
      return { rows, nextCursor, total: table.files };
    },
  });
