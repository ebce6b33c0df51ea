// Files that a compactor could not read. The panel is hidden while there are none.
/** @import {DataFile} from "./types.js" */
import { action } from "./action.js";
import { tablePath } from "./api.js";
import { el } from "./dom.js";
import { bytes, plural } from "./format.js";
import { listPanel, readPage } from "./list.js";
import { empty } from "./widgets.js";

/** @param {string} name */
export const quarantinePanel = (name) =>
  listPanel({
    title: "Quarantined files",
    columns: { Path: "path", Reason: "path", Size: "number wide", "": "number" },
    everyMs: 5000,
    aside: release("Check all again", name, {}),
    advice: empty("To mend a file, put the right object at its path and check it again. " +
      "Or remove it from the table, and send its rows again."),
    async read(table, cursor) {
      /** @type {{files: (DataFile & {reason: string})[], nextCursor?: string}} */
      const { files, nextCursor } = await readPage(table, "quarantine", cursor);
      const rows = files.map((file) => [
        el("code", {}, file.path), file.reason, bytes(file.size),
        el("span", { class: "buttons" }, release("Check again", name, { path: file.path }), remove(name, file)),
      ]);
      return { rows, nextCursor, total: table.quarantined };
    },
  });

/** Only a file that can be read again is released. @param {string} label @param {string} name @param {Record<string, string>} query */
const release = (label, name, query) =>
  action(label, {
    method: "DELETE",
    path: `${tablePath(name)}/quarantine?${new URLSearchParams({ ...query, check: "true" })}`,
    describe: ({ files }) => (files.length ? `Released ${plural(files.length, "file")}.` : "Nothing was released: it still cannot be read."),
  });

/** @param {string} name @param {DataFile} file */
const remove = (name, { path, rows }) =>
  action("Remove", {
    method: "POST",
    path: `${tablePath(name)}/commits`,
    body: { remove: [path] },
    question: `Remove ${path} and its ${plural(rows, "row")} from the table?`,
    describe: ({ status }) => (status === "committed" ? "The file is removed." : "The removal is queued."),
  });
