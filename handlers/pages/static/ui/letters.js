// What Weir has gone on without. The panel is hidden while there is nothing.
/** @import {DeadLetter} from "./types.js" */
import { el } from "./dom.js";
import { clock } from "./format.js";
import { listPanel, readPage } from "./list.js";
import { empty, muted } from "./widgets.js";

export const lettersPanel = () =>
  listPanel({
    title: "Dead letters",
    columns: { Time: "wide", Id: "path", Reason: "path" },
    everyMs: 5000,
    advice: empty("A commit here was rejected: mend the cause, and send it under a new id. " +
      "For an object, check the store's rights, locks and lifecycle rules."),
    async read(table, cursor) {
      /** @type {{deadLetters: DeadLetter[], nextCursor?: string}} */
      const { deadLetters, nextCursor } = await readPage(table, "dead-letters", cursor);
      const rows = deadLetters.map(({ at, id, reason, body }) =>
        [muted(clock(at)), el("details", {}, el("summary", {}, id), el("code", {}, body)), reason]);
      return { rows, nextCursor };
    },
  });
