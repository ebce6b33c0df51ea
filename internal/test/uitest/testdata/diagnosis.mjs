// An operator finds out what is wrong and mends it, on the tables that TestDiagnosisInBrowser has made.
import assert from "node:assert/strict";
import { button, desktop, enterToken, openTable, page, panel, phone, picture, press, see, seeToast, walk } from "./browser.mjs";

const [open, guarded, longName] = process.argv.slice(2);
const get = async (path) => (await fetch(open + path)).json();

async function groupWithoutCompactor() {
  await page.goto(open);
  await openTable("grouped");
  await see("Writers are being slowed.");
  await see("weir compactor --group large");
  await see("group large", panel("Jobs").getByRole("row").nth(1));
}

async function quarantine() {
  await page.getByRole("link", { name: "Tables" }).click();
  await see("2 in need of attention");
  await see("12 quarantined");
  await openTable("broken");
  const files = panel("Quarantined files");
  await see("1 to 10 of 12", files);
  await see("To mend a file", files);
  const [path, reason] = await files.getByRole("row").nth(1).getByRole("cell").all();
  assert.ok((await path.boundingBox()).width > 100, "the path has no room");
  assert.doesNotMatch(await reason.innerText(), /gone.*gone/s, "a file has others' reasons");
  await picture("quarantine");
  await press("Next", files);
  await see("11 to 12 of 12", files);
  page.once("dialog", (dialog) => dialog.accept());
  await press("Remove", files);
  await see("11 to 11 of 11", files);
  assert.equal((await get("/tables/broken")).files, 11);
  await see("the store has lost it", panel("Dead letters"));
}

async function manyJobs() {
  await openTable("wide");
  await press("Compact now");
  await seeToast("Planned 1,100 jobs.");
  const jobs = panel("Jobs");
  await jobs.getByLabel("State").selectOption("queued");
  await see("1 to 10 of 1,100", jobs);

  // The panels above must have their rows, or they would push the jobs from under the pointer.
  const partitions = panel("Fullest partitions");
  await see("1 to 10 of 1,100", partitions);
  await see("1 to 1 of 1", panel("Recent log"));

  // The second click comes once the next row has moved up.
  await press("Cancel", jobs);
  await see("1 to 10 of 1,099", jobs);
  await button("Cancel", jobs).hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await press("Next", jobs);
  await see(/11 to 20 of/, jobs);
  assert.equal((await get("/tables/wide/jobs?state=cancelled")).jobs.length, 1);

  const name = partitions.getByText(/^zone=x{80}\/area=\d+$/).first();
  assert.ok(await name.evaluate((code) => code.parentElement.scrollWidth <= code.parentElement.clientWidth), "a partition is cut");
}

async function goingBack() {
  await page.getByRole("link", { name: "Tables" }).click();
  await page.getByLabel("Namespace").selectOption("shop");
  await see("1 to 31 of 31");
  await page.getByLabel("Filter by name").fill("filler");
  const last = page.getByRole("link", { name: "shop.filler29" });
  // Playwright may scroll on its way to a click, so the place is taken at the click.
  await page.evaluate(() => addEventListener("click", () => (window.leftAt = scrollY), { once: true }));
  await last.click();
  await see("Use this table");
  const scrolled = await page.evaluate(() => leftAt);
  assert.ok(scrolled > 0);
  await page.goBack();
  await page.waitForFunction((y) => scrollY === y, scrolled);
  assert.equal(await page.getByLabel("Filter by name").inputValue(), "filler");
  await page.getByLabel("Filter by name").fill("");
  await page.getByLabel("Namespace").selectOption("");
}

// A new table takes the row of the link that is held down.
async function refreshDuringAClick() {
  let sendReply;
  const held = new Promise((resolve) => (sendReply = resolve));
  await page.route("**/tables", async (route) => {
    const { tables } = await get("/tables");
    await held;
    await route.fulfill({ json: { tables: [{ ...tables[0], name: "newcomer" }, ...tables] } });
  });
  await page.getByRole("link", { name: "wide", exact: true }).hover();
  await page.mouse.down();
  const replied = page.waitForResponse(async (response) => response.url().endsWith("/tables") && (await response.text()).includes("newcomer"));
  sendReply();
  await replied;
  await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
  await page.mouse.up();
  assert.equal(await page.evaluate(() => location.hash), "#/tables/wide", "the click is lost");
  await page.unrouteAll({ behavior: "wait" });
  await page.getByRole("link", { name: "Tables" }).click();
}

async function longNameOnAPhone() {
  await page.setViewportSize(phone);
  const status = await page.getByRole("row").filter({ hasText: longName }).getByText("open", { exact: true }).boundingBox();
  assert.ok(status.x + status.width <= phone.width, "the status is out of view");
  await picture("overview-narrow", false);
  await page.setViewportSize(desktop);
}

async function hungServer() {
  await page.route("**/tables", () => {});
  await see("The server is slow to answer.");
  await page.unrouteAll({ behavior: "ignoreErrors" });
}

async function unknownTable() {
  await page.goto(`${open}/ui#/tables/missing`);
  await see("There is no such table.");
  assert.equal(await button("Compact now").count(), 0);
}

async function contentsAndUndo() {
  await page.goto(`${guarded}/ui#/tables/shop.orders`);
  await enterToken("admin-token-0123456789");
  await see("array<string>", panel("Schema"));
  await see("1,234", page.locator(".stat"));
  await see(/\d more a second/);
  await see("1 to 2 of 2", panel("Live files"));
  await see("checkout", panel("Recent log"));
  await page.getByLabel("Tool").selectOption("PyIceberg");
  await see('load_table("shop.orders")');

  const undo = panel("Undo");
  await undo.getByLabel("Version", { exact: true }).fill("1");
  await undo.getByLabel("Token name").fill("checkout");
  assert.equal(await button("Apply", undo).count(), 0, "an undo is offered before its dry run");
  await press("Dry run", undo);
  await see("undoes 1 commit by checkout. It takes out 34 rows and brings back 0", undo);
  assert.equal((await get("/tables/shop.orders")).rows, 1234);
  await picture("undo");
  await press("Apply", undo);
  await seeToast("Undone, as version 3.");
  assert.equal((await get("/tables/shop.orders")).rows, 1200);

  await press("Sign out");
  await see("This server needs a token.");
}

await walk(
  groupWithoutCompactor, quarantine, manyJobs, goingBack, longNameOnAPhone, refreshDuringAClick, hungServer, unknownTable, contentsAndUndo,
);
