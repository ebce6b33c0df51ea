// The table's columns.
/** @import {ColumnType} from "./types.js" */
import { el } from "./dom.js";
import { listPanel, pageRows } from "./list.js";
import { slice } from "./pager.js";
import { muted } from "./widgets.js";

export const schemaPanel = () =>
  listPanel({
    title: "Schema",
    columns: { Column: "path", Type: "path" },
    everyMs: 5000,
    none: "None, so no engine can read this table yet.",
    async read({ schema }, cursor) {
      const { items, nextCursor } = slice(schema ?? [], cursor, pageRows);
      const rows = items.map(({ name, type, nullable }) =>
        [name, el("span", {}, el("code", {}, spell(type)), nullable === false && muted(" not null"))]);
      return { rows, nextCursor, total: schema?.length };
    },
  });

/** @param {ColumnType} type @returns {string} */
function spell(type) {
  if (typeof type === "string") return type;
  if (type.type === "array") return `array<${spell(type.elementType)}>`;
  if (type.type === "map") return `map<${spell(type.keyType)}, ${spell(type.valueType)}>`;
  return `struct<${type.fields.map((field) => `${field.name}: ${spell(field.type)}`).join(", ")}>`;
}
