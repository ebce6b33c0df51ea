// Reverts commits or restores a version. Nothing can be applied before its dry run has been shown.
/** @import {Panel, Undone} from "./types.js" */
import { action } from "./action.js";
import { request, tablePath } from "./api.js";
import { el, fill } from "./dom.js";
import { count, plural } from "./format.js";
import { card, empty } from "./widgets.js";

/** @param {string} name @param {() => void} undone is called after an attempt to apply one @returns {Panel} */
export function undoPanel(name, undone) {
  const kind = el("select", { "aria-label": "Kind of undo" },
    el("option", { value: "revert" }, "Revert the commits from version"),
    el("option", { value: "revert-time" }, "Revert the commits since"),
    el("option", { value: "restore" }, "Restore version"));
  const version = el("input", { type: "number", min: 0, required: "", placeholder: "version", "aria-label": "Version" });
  const since = el("input", { type: "datetime-local", step: 1, required: "", "aria-label": "Since" });
  const to = el("input", { type: "number", min: 1, placeholder: "to the newest", "aria-label": "To version" });
  const by = el("input", { placeholder: "by anyone", "aria-label": "Token name" });
  const prefix = el("input", { placeholder: "with any id", "aria-label": "Ids that start with" });
  /** @type {Record<string, HTMLInputElement[]>} */
  const fields = { revert: [version, to, by, prefix], "revert-time": [since, by, prefix], restore: [version] };
  const form = el("form", { class: "fields" }, kind, version, since, to, by, prefix, el("button", {}, "Dry run"));
  const outcome = el("div");
  let edits = 0;

  function edited() {
    edits++;
    // A hidden field that is not disabled would still be validated, and block the form.
    for (const field of [version, since, to, by, prefix]) field.hidden = field.disabled = !fields[kind.value].includes(field);
    fill(outcome);
  }
  edited();
  form.addEventListener("input", edited);

  function wanted() {
    if (kind.value === "restore") return { version: version.valueAsNumber };
    const range = kind.value === "revert"
      ? { fromVersion: version.valueAsNumber, toVersion: to.valueAsNumber || undefined }
      : { fromTime: new Date(since.value).toISOString() };
    return { ...range, by: by.value.trim() || undefined, idPrefix: prefix.value.trim() || undefined };
  }

  /** Keeps what is applied to what the dry run has shown. @param {number} seen */
  function closing(seen) {
    if (kind.value === "restore") return { ifVersion: seen };
    return { toVersion: Math.min((!to.disabled && to.valueAsNumber) || seen, seen) };
  }

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [asked, body] = [edits, wanted()];
    const path = `${tablePath(name)}/${kind.value === "restore" ? "restore" : "revert"}`;
    fill(outcome, empty("Working it out…"));
    const shown = await request(path, "POST", { ...body, dryRun: true }).then(
      (plan) => offer(path, { ...body, ...closing(plan.version ?? 0) }, plan),
      (error) => empty(error.message));
    if (asked === edits) fill(outcome, shown);
  });

  /** @param {string} path @param {object} body @param {Undone} plan */
  function offer(path, body, plan) {
    if (plan.commits === 0) return empty("No commit matches, so there is nothing to undo.");
    if (plan.added + plan.removed + (plan.changed ?? 0) === 0) return empty("That would change nothing. Those commits may be undone already.");
    const apply = action("Apply", {
      method: "POST",
      path,
      body: { ...body, id: `undo-${Date.now()}-${Math.random().toString(36).slice(2)}` },
      describe: (receipt) => `Undone, as version ${count(receipt.version)}.`,
      ended() {
        fill(outcome);
        undone();
      },
    });
    return empty(`${describe(plan)} `, apply);
  }

  let tableId = "";
  return {
    node: card("Undo", el("div", {}, form, outcome)),
    everyMs: 1000,
    async refresh(table) {
      // An offer is not for another table that has been made under the same name.
      if (tableId && tableId !== table.transactionPrefix) edited();
      tableId = table.transactionPrefix;
    },
  };
}

/** @param {Undone} plan */
function describe({ commits, writers, rowsRemoved, rowsRestored, added, removed }) {
  const whose = commits === undefined ? "everyone's later commits" : plural(commits, "commit") + (writers ? ` by ${writers.join(", ")}` : "");
  const moved = rowsRemoved && rowsRestored ? " Rows that only move between files count on both sides." : "";
  return `This undoes ${whose}. It takes out ${plural(rowsRemoved, "row")} and brings back ${count(rowsRestored)}; ` +
    `in files, ${count(removed)} out and ${count(added)} back.${moved}`;
}
