// How to read or write this table from each tool. Each snippet runs as it is, and takes any token from WEIR_TOKEN.
/** @import {Panel, Table} from "./types.js" */
import { toast } from "./action.js";
import { el, fill } from "./dom.js";
import { namespaceOf } from "./format.js";
import { refreshNow } from "./poll.js";
import { card } from "./widgets.js";

/** @typedef {Record<string, (table: Table) => string>} Snippets */

/** @param {Table} table */
const inCatalog = ({ name }) => [namespaceOf(name), name.slice(name.indexOf(".") + 1)];

const curl = `curl -sS -H "Authorization: Bearer $WEIR_TOKEN"`;

/** @param {Table} table */
const withClient = ({ name }) =>
  `# pip install ./api/python, in Weir's source\nimport weir\n\ntable = weir.Client("${origin}").table("${name}")\n`;

/** @param {Table} table @param {string} [library] */
const withCatalog = (table, library) =>
  `# pip install 'pyiceberg[pyarrow]'${library ? ` ${library}` : ""}\nimport os\n\n${library ? `import ${library}\n` : ""}from pyiceberg.catalog import load_catalog\n\n` +
  `catalog = load_catalog(uri="${origin}/iceberg", token=os.environ.get("WEIR_TOKEN", "none"))\n` +
  `table = catalog.load_table("${inCatalog(table).join(".")}")\n`;

/** @type {Snippets} */
const reading = {
  curl: ({ name }) => `${curl} '${origin}/tables/${name}/rows'`,
  "weir head": ({ name }) => `weir head ${name} --url ${origin}`,
  Python: (table) => `${withClient(table)}print(table.head())`,
  PyIceberg: (table) => `${withCatalog(table)}print(table.scan(limit=20).to_arrow().to_pylist())`,
  Polars: (table) => `${withCatalog(table, "polars")}print(polars.scan_iceberg(table).head(20).collect())`,
  DuckDB: (table) => `${withCatalog(table, "duckdb")}duckdb.from_arrow(table.scan(limit=20).to_arrow()).show()`,
  Spark: (table) =>
    "# pip install pyspark, with Iceberg's Spark runtime and iceberg-aws-bundle among its jars\nimport os\n\nfrom pyspark.sql import SparkSession\n\n" +
    'spark = SparkSession.builder.config(map={\n    "spark.sql.catalog.weir": "org.apache.iceberg.spark.SparkCatalog",\n    "spark.sql.catalog.weir.type": "rest",\n' +
    `    "spark.sql.catalog.weir.uri": "${origin}/iceberg",\n    "spark.sql.catalog.weir.token": os.environ.get("WEIR_TOKEN", "none"),\n}).getOrCreate()\n` +
    `spark.table("weir.\`${inCatalog(table).join("`.`")}\`").show(20)`,
};

/** @type {Snippets} */
const writing = {
  curl: ({ name }) => `# Needs rows.json, with one object a line. Add ?id=NAME to make a resend safe.\n${curl} '${origin}/tables/${name}/rows' --data-binary @rows.json`,
  "weir put": ({ name }) => `# Needs rows.json. CSV and Parquet do too.\nweir put ${name} rows.json --url ${origin}`,
  Python: (table) => `# Needs rows.json. A frame does too.\nimport json\n\n${withClient(table)}print(table.append(map(json.loads, open("rows.json"))))`,
};

/** @type {Record<string, Snippets>} */
const forRows = { Read: reading, Write: writing };

/** A table without a schema is only a list of files. @type {Record<string, Snippets>} */
const forFiles = {
  Read: { "weir files": ({ name }) => `weir files ${name} --url ${origin}` },
  Write: { "weir put": ({ name }) => `# Needs a folder of Parquet files.\nweir put ${name} ./parquet --url ${origin}` },
};

/** @returns {Panel} */
export function snippetsPanel() {
  const purpose = el("select", { "aria-label": "Purpose" }, el("option", {}, "Read"), el("option", {}, "Write"));
  const tool = el("select", { "aria-label": "Tool" });
  const copy = el("button", {}, "Copy");
  const choices = el("div", { class: "fields" }, purpose, tool, copy);
  const code = el("code");
  choices.addEventListener("change", refreshNow);
  copy.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent ?? "");
      toast("Copied.", "");
    } catch {
      // Only pages on HTTPS or loopback have a clipboard.
      getSelection()?.selectAllChildren(code);
      toast("It is selected: copy it with the keyboard.", "");
    }
  });
  return {
    node: card("Use this table", el("pre", {}, code), choices),
    everyMs: 5000,
    async refresh(table) {
      const offered = (table.schema ? forRows : forFiles)[purpose.value];
      const chosen = tool.value in offered ? tool.value : Object.keys(offered)[0];
      fill(tool, ...Object.keys(offered).map((name) => el("option", {}, name)));
      tool.value = chosen;
      code.dataset.shows = `${purpose.value} ${chosen}`;
      fill(code, offered[chosen](table));
    },
  };
}
