// Files that a compactor could not read. The panel is hidden while there are none.
/** @import {DataFile, Panel} from "./types.js" */
import { action } from "./action.js";
import { request, tablePath } from "./api.js";
import { el, fill } from "./dom.js";
import { bytes } from "./format.js";
import { card, empty, grid } from "./widgets.js";

const maxRows = 10;

/** @param {string} name @returns {Panel} */
export function quarantinePanel(name) {
  const path = `${tablePath(name)}/quarantine`;
  const body = el("div");
  const node = card("Quarantined files", body, action("Release all", "DELETE", path, () => "The files may be compacted again."));
  node.hidden = true;
  return {
    node,
    everyMs: 5000,
    async refresh() {
      /** @type {{files: (DataFile & {reason: string})[], nextCursor?: string}} */
      const { files, nextCursor } = await request(`${path}?limit=${maxRows}`);
      node.hidden = files.length === 0;
      fill(body,
        grid({ Path: "text", Reason: "text", Size: "number wide" }, files.map((f) => [el("code", {}, f.path), f.reason, bytes(f.size)])),
        empty(`${nextCursor ? `These are the first ${maxRows}. ` : ""}They stay in the table, but are left out of compaction.`));
    },
  };
}
