// Walks through the dashboard and the API explorer, on the tables that browser_test.go has made.
import assert from "node:assert/strict";
import { desktop, enterToken, openTable, page, panel, phone, picture, press, screenshots, see, seeToast, walk } from "./browser.mjs";

const [open, guarded, markup] = process.argv.slice(2);

async function troubledTable() {
  await page.goto(open);
  await see("1 parked");
  await openTable("stuck");
  await see("Writers are stopped.");
  await see(`day=1/${markup}`, panel("Recent log"));
  await see(`not Parquet: ${markup}`, panel("Quarantined files"));
  await see(`out of memory: ${markup}`, panel("Jobs"));
  await see("day=1", panel("Fullest partitions"));
  assert.equal(await page.locator("main img").count(), 0, "a user's text became an element");

  await page.emulateMedia({ colorScheme: "dark" });
  await picture("stuck-dark");
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize(phone);
  await page.waitForFunction(() => document.querySelector(".plot svg").clientWidth < 360);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "a narrow window scrolls sideways");
  await picture("stuck-narrow");
  await page.setViewportSize(desktop);

  await press("Retry");
  await seeToast("The job is queued.");
  await press("Cancel");
  await seeToast("The job is cancelled.");
  await press("Check all again");
  await seeToast("Nothing was released");
}

// A real lastError needs a broken store, so this step edits the server's reply.
async function failingTable() {
  await page.route("**/tables/idle", async (route) => {
    const table = await (await route.fetch()).json();
    await route.fulfill({ json: { ...table, admission: "slow", lastError: markup } });
  });
  await openTable("idle");
  await see("Writers are being slowed.");
  await see(`Background work is failing. ${markup}`);
  await page.unrouteAll({ behavior: "wait" });
}

async function busyTable() {
  await openTable("events");
  await see(/peak [1-9]/, panel("Commits a second"));
  await see("compactor-1", panel("Jobs"));
  // A picture wants charts with some history.
  if (screenshots) await page.waitForTimeout(25_000);
  await picture("dashboard", false);
  await page.getByRole("link", { name: "Tables" }).click();
  await see("idle");
  await picture("overview");
}

async function tokens() {
  await page.goto("about:blank");
  await page.goto(`${guarded}/ui#/tables/idle`);
  await see("This server needs a token.");
  await picture("token");
  await enterToken("wrong");
  await see("The server does not know that token.");
  await enterToken("reader-token-0123456789");
  await see(markup, panel("Recent log"));

  await page.reload();
  await press("Compact now");
  await seeToast(/Your token may not do that.*admin role/);
  await press("Change token");
  await Promise.all([page.waitForEvent("load"), enterToken("admin-token-0123456789")]);
  await press("Compact now");
  await seeToast("Planned 1 job.");
  await see("Waits for a compactor", panel("Jobs"));
  assert.equal(await page.evaluate(() => localStorage.length), 0, "the token outlives the tab");
}

async function explorer() {
  await page.goto(`${guarded}/docs`);
  await page.getByText("List tables", { exact: true }).click();
  await see(/"?reader"?/, page.getByRole("row").filter({ hasText: "x-role" }));
  await press("Try it out");
  await press("Execute");
  await see("this server needs a token");
  await picture("docs", false);
  await page.getByRole("link", { name: "Back to the dashboard" }).click();
  await see("All tables");
}

await walk(troubledTable, failingTable, busyTable, tokens, explorer);
