// How to read or write this table from each engine.
/** @import {Panel, Table} from "./types.js" */
import { el, fill } from "./dom.js";
import { namespaceOf } from "./format.js";
import { refreshNow } from "./poll.js";
import { card } from "./widgets.js";

/** @param {Table} table */
const inCatalog = ({ name }) => [namespaceOf(name), name.slice(name.indexOf(".") + 1)];

/** @type {Record<string, (table: Table) => string>} */
const snippets = {
  curl: ({ name, schema }) => {
    const row = JSON.stringify(Object.fromEntries((schema ?? []).map((column) => [column.name, null])));
    return `# rows.json, with values for the nulls: [${row}]\n` +
      `curl '${origin}/tables/${name}/rows?id=ID' -H "Authorization: Bearer $WEIR_TOKEN" --data-binary @rows.json`;
  },
  "weir put": ({ name }) => `WEIR_URL=${origin} weir put ${name} FILE    # CSV, JSON lines or Parquet`,
  Python: ({ name }) => `import weir\n\nweir.Client("${origin}").table("${name}").append(frame)`,
  PyIceberg: (table) =>
    `from pyiceberg.catalog import load_catalog\n\n` +
    `table = load_catalog(uri="${origin}/iceberg").load_table("${inCatalog(table).join(".")}")\n` +
    "rows = table.scan().to_arrow()\ntable.append(new_rows)",
  Polars: ({ location }) => `import polars\n\npolars.scan_delta(${JSON.stringify(location)}).head().collect()`,
  DuckDB: ({ location }) =>
    `import duckdb\nfrom deltalake import DeltaTable\n\nrows = DeltaTable(${JSON.stringify(location)}).to_pyarrow_dataset()\n` +
    'duckdb.sql("SELECT count(*) FROM rows").show()',
  Trino: (table) =>
    `-- connector.name=iceberg\n-- iceberg.catalog.type=rest\n-- iceberg.rest-catalog.uri=${origin}/iceberg\n` +
    `SELECT count(*) FROM weir."${inCatalog(table).join('"."')}";`,
  Spark: (table) =>
    "-- spark.sql.catalog.weir=org.apache.iceberg.spark.SparkCatalog\n-- spark.sql.catalog.weir.type=rest\n" +
    `-- spark.sql.catalog.weir.uri=${origin}/iceberg\nSELECT count(*) FROM weir.\`${inCatalog(table).join("`.`")}\`;`,
};

/** @returns {Panel} */
export function snippetsPanel() {
  const engine = el("select", { "aria-label": "Engine" }, ...Object.keys(snippets).map((name) => el("option", {}, name)));
  engine.addEventListener("change", refreshNow);
  const code = el("code");
  return {
    node: card("Use this table", el("pre", {}, code), engine),
    everyMs: 5000,
    refresh: async (table) => fill(code, snippets[engine.value](table)),
  };
}
