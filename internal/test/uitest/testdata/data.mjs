// Looks at rows, and undoes in each way while a writer goes on.
import assert from "node:assert/strict";
import { button, page, panel, press, see, seeToast, walk } from "./browser.mjs";

const [open, guarded, markup] = process.argv.slice(2);
const undo = panel("Undo");
const rows = async () => (await (await fetch(`${open}/tables/t`)).json()).rows;

async function call(method, path, body, server = open) {
  const reply = await fetch(server + path, { method, body, headers: { Authorization: "Bearer writer-token-0123456789" } });
  assert.ok(reply.ok, await reply.text());
}

const create = () => call("PUT", "/tables/t", '{"schema": [{"name": "note", "type": "string"}, {"name": "7", "type": "long"}]}');
const send = (id, count) => call("POST", `/tables/t/rows?id=${id}`, '{"note": "x"}\n'.repeat(count), guarded);

async function dryRun(kind, fields) {
  await undo.getByLabel("Kind of undo").selectOption(kind);
  for (const [label, value] of Object.entries(fields)) await undo.getByLabel(label, { exact: true }).fill(value);
  await press("Dry run", undo);
}

async function valuesStayText() {
  await page.goto(open);
  await see("/tables/clicks/events");
  await create();
  await call("POST", "/tables/t/rows?source=s&from=0&to=9007199254740993", `{"note": ${JSON.stringify(markup)}, "7": 9007199254740993}`);
  await page.goto(`${open}/ui#/tables/t`);
  const preview = panel("Rows of the newest files");
  await see(markup, preview);
  assert.deepEqual(await preview.getByRole("cell").filter({ hasText: /^\d+$|</ }).allInnerTexts(), [markup, "9007199254740993"]);
  await see("9,007,199,254,740,993", panel("Offsets"));
  await see("unknownFields", panel("Settings"));
}

async function restoreRefusesAfterAWrite() {
  await send("bad-1", 3);
  await dryRun("restore", { Version: "2" });
  await see("undoes 1 commit by checkout. It takes out 3 rows", undo);
  await send("good-1", 1000);
  await press("Apply", undo);
  await seeToast(/"good-1" of version \d+ has come since the dry run/);
  assert.equal(await rows(), 1004);
}

async function restoreApplies() {
  await call("POST", "/tables/t/rows?id=bad-0", '{"note": "oops"}\n'.repeat(7));
  const preview = panel("Rows of the newest files");
  await press("Read again", preview);
  await see("oops", preview);
  await dryRun("restore", { Version: String(await versionBefore("bad-0")) });
  await see("takes out 7 rows", undo);
  await press("Apply", undo);
  await button("Apply", undo).waitFor({ state: "detached" });
  assert.equal(await rows(), 1003);
  await preview.getByText("oops").first().waitFor({ state: "detached" });
}

async function versionBefore(id) {
  return (await (await fetch(`${open}/tables/t/commits/${id}`)).json()).version - 1;
}

async function revertKeepsLaterCommits() {
  await dryRun("revert", { Version: "1", "Token name": "chekout" });
  await see("No commit matches", undo);
  await dryRun("revert", { "Token name": "", "Ids that start with": "bad-" });
  await see("takes out 3 rows and brings back 0", undo);
  await send("bad-2", 5);
  await press("Apply", undo);
  await seeToast("Undone");
  assert.equal(await rows(), 1006);
  const log = panel("Recent log");
  await see(/^undo$/, log);
  await log.getByLabel("Only ids that start with").fill("good");
  await see("1 to 1 of 1", log);
  await see("1,000", log);
  await log.getByLabel("Only commits before").fill("2020-01-01T00:00");
  await see("No such commits", log);
  await log.getByLabel("Only commits before").fill("2999-01-01T00:00");
  await see("1,000", log);
  await see("not yet in files");
}

async function revertByTime() {
  await undo.getByLabel("To version").fill("-1"); // once it is hidden, it must not block the form
  await dryRun("revert-time", { Since: "2020-01-01T00:00", "Ids that start with": "bad-2" });
  await see("takes out 5 rows", undo);
  await send("good-2", 2);
  await press("Apply", undo);
  await button("Apply", undo).waitFor({ state: "detached" });
  assert.equal(await rows(), 1003);
}

async function undelete() {
  await call("DELETE", "/tables/t");
  await see("There is no such table.");
  await see("1,003", panel("Deleted tables"));
  await assert.rejects(call("POST", "/tables/t/rows?id=good-3", '{"note": "x"}\n'.repeat(4)), /table_not_found/);
  await press("Undelete");
  await seeToast("t is back.");
  assert.equal(await rows(), 1003);
  // The writer sends again what was refused, and what had landed before.
  await call("POST", "/tables/t/rows?id=good-3", '{"note": "x"}\n'.repeat(4));
  await call("POST", "/tables/t/rows?id=good-2", '{"note": "x"}\n'.repeat(2));
  assert.equal(await rows(), 1007);
}

async function anOfferEndsWithItsTable() {
  await dryRun("restore", { Version: "2" });
  await button("Apply", undo).waitFor();
  await call("DELETE", "/tables/t");
  await create();
  await see("No rows.", panel("Rows of the newest files"));
  await button("Apply", undo).waitFor({ state: "detached" });
}

await walk(valuesStayText, restoreRefusesAfterAWrite, revertKeepsLaterCommits, revertByTime, restoreApplies, undelete, anOfferEndsWithItsTable);
