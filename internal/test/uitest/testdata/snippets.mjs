// Runs each snippet as the page gives it, without and with tokens. Trino and Spark need servers, and are left out.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { enterToken, page, panel, press, seeToast, walk } from "./browser.mjs";

const [open, guarded, folder, python, weir, client, endpoint, region, key, secret] = process.argv.slice(2);
const card = panel("Use this table");
const environment = {
  PATH: `${dirname(weir)}:/usr/bin:/bin`, HOME: folder, PYTHONPATH: client, PYTHONDONTWRITEBYTECODE: "1", AWS_EC2_METADATA_DISABLED: "true",
  AWS_ENDPOINT_URL: endpoint, AWS_REGION: region, AWS_ACCESS_KEY_ID: key, AWS_SECRET_ACCESS_KEY: secret,
};
let written = 0;

async function run(purpose, tool, token) {
  await card.getByLabel("Purpose").selectOption(purpose);
  await card.locator(`code[data-shows^="${purpose}"]`).waitFor();
  await card.getByLabel("Tool").selectOption(tool);
  const text = await card.locator(`code[data-shows="${purpose} ${tool}"]`).textContent();
  const env = { ...environment, ...(token && { WEIR_TOKEN: token }) };
  return (await promisify(execFile)(text.includes("import ") ? python : "sh", ["-c", text], { cwd: folder, env })).stdout;
}

async function runAll(token) {
  for (const tool of ["curl", "curl", "weir put", "Python"]) {
    writeFileSync(`${folder}/rows.json`, `{"item": "lamp-${++written}"}\n`);
    await run("Write", tool, token);
    assert.equal((await (await fetch(`${open}/tables/shop.orders`)).json()).rows, written, tool);
  }
  for (const tool of ["curl", "weir head", "Python", "PyIceberg", "Polars", "DuckDB"]) {
    assert.match(await run("Read", tool, token), new RegExp(`lamp-${written}`), tool);
  }
}

async function withoutTokens() {
  await page.goto(`${open}/ui#/tables/shop.orders`);
  await runAll("");
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await press("Copy", card);
  await seeToast("Copied.");
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /import duckdb/);
}

async function withTokens() {
  await page.goto(`${guarded}/ui#/tables/shop.orders`);
  await enterToken("reader-token-0123456789");
  await runAll("writer-token-0123456789");
}

await walk(withoutTokens, withTokens);
