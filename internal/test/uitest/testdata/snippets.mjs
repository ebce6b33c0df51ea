// Runs each snippet as the page gives it, without and with tokens.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { enterToken, page, panel, press, seeToast, walk } from "./browser.mjs";

const [open, guarded, folder, python, weir, client, endpoint, region, key, secret, sparkPython] = process.argv.slice(2);
const card = panel("Use this table");
const environment = {
  PATH: `${dirname(weir)}:${process.env.PATH}`, HOME: folder, PYTHONPATH: client, PYTHONDONTWRITEBYTECODE: "1", AWS_EC2_METADATA_DISABLED: "true",
  AWS_ENDPOINT_URL: endpoint, AWS_REGION: region, AWS_ACCESS_KEY_ID: key, AWS_SECRET_ACCESS_KEY: secret,
  SPARK_LOCAL_IP: "127.0.0.1", JAVA_TOOL_OPTIONS: "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dspark.ui.enabled=false -Dspark.driver.host=127.0.0.1",
};
let written = 0;

/** Chooses a purpose, and lists the tools that the page offers for it. */
async function toolsFor(purpose) {
  await card.getByLabel("Purpose").selectOption(purpose);
  await card.locator(`code[data-shows^="${purpose}"]`).waitFor();
  const tools = await card.getByLabel("Tool").locator("option").allTextContents();
  assert.ok(tools.length >= 3, tools.join());
  return tools.filter((tool) => tool !== "Spark" || sparkPython);
}

async function run(purpose, tool, token) {
  await card.getByLabel("Tool").selectOption(tool);
  const text = await card.locator(`code[data-shows="${purpose} ${tool}"]`).textContent();
  const env = { ...environment, ...(token && { WEIR_TOKEN: token }) };
  const program = tool === "Spark" ? sparkPython : text.includes("import ") ? python : "sh";
  return (await promisify(execFile)(program, ["-c", text], { cwd: folder, env })).stdout;
}

async function runAll(token) {
  for (const tool of ["curl", ...(await toolsFor("Write"))]) {
    writeFileSync(`${folder}/rows.json`, `{"item": "lamp-${++written}"}\n`);
    await run("Write", tool, token);
    assert.equal((await (await fetch(`${open}/tables/shop.orders`)).json()).rows, written, tool);
  }
  for (const tool of await toolsFor("Read")) {
    assert.match(await run("Read", tool, token), new RegExp(`lamp-${written}`), tool);
  }
}

async function withoutTokens() {
  await page.goto(`${open}/ui#/tables/shop.orders`);
  await runAll("");
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await press("Copy", card);
  await seeToast("Copied.");
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), await card.locator("code").textContent());
}

async function withTokens() {
  await page.goto(`${guarded}/ui#/tables/shop.orders`);
  await enterToken("reader-token-0123456789");
  await runAll("writer-token-0123456789");
}

await walk(withoutTokens, withTokens);
