// Reverts commits or restores a version. Nothing can be applied before its dry run has been shown.
/** @import {Panel} from "./types.js" */
import { action } from "./action.js";
import { request, tablePath } from "./api.js";
import { el, fill } from "./dom.js";
import { count, plural } from "./format.js";
import { card, empty } from "./widgets.js";

/** @param {string} name @returns {Panel} */
export function undoPanel(name) {
  let newest = 0;
  const kind = el("select", { "aria-label": "Kind of undo" },
    el("option", { value: "revert" }, "Revert the commits from version"), el("option", { value: "restore" }, "Restore version"));
  const version = el("input", { type: "number", min: 0, required: "", "aria-label": "Version" });
  const to = el("input", { type: "number", min: 1, placeholder: "to the newest", "aria-label": "To version" });
  const by = el("input", { placeholder: "by anyone", "aria-label": "Token name" });
  const form = el("form", { class: "fields" }, kind, version, to, by, el("button", {}, "Dry run"));
  const outcome = el("div");
  let edits = 0;

  // The range is closed, so that what is applied is what was shown.
  const wanted = () => kind.value === "restore"
    ? { version: version.valueAsNumber }
    : { fromVersion: version.valueAsNumber, toVersion: to.valueAsNumber || newest, by: by.value.trim() || undefined };

  form.addEventListener("input", () => {
    edits++;
    to.hidden = by.hidden = kind.value === "restore";
    fill(outcome);
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [asked, path, body] = [edits, `${tablePath(name)}/${kind.value}`, wanted()];
    const shown = await request(path, "POST", { ...body, dryRun: true })
      .then((counts) => offer(path, body, counts), (error) => empty(error.message));
    if (asked === edits) fill(outcome, shown);
  });

  /** @param {string} path @param {{toVersion?: number}} body @param {{added: number, removed: number}} counts */
  function offer(path, body, { added, removed }) {
    const scope = body.toVersion ? `Up to version ${count(body.toVersion)}, this` : "Undoing everyone's later commits, this";
    const apply = action("Apply", {
      method: "POST",
      path,
      body: { ...body, id: `undo-${Date.now()}-${Math.random().toString(36).slice(2)}` },
      describe(receipt) {
        fill(outcome);
        return receipt.version ? `Undone, as version ${count(receipt.version)}.` : "The undo is queued.";
      },
    });
    return empty(`${scope} takes out ${plural(removed, "file")} and brings back ${count(added)}. `, added + removed > 0 && apply);
  }

  return {
    node: card("Undo", el("div", {}, form, outcome)),
    everyMs: 1000,
    async refresh(table) {
      newest = table.version;
    },
  };
}
