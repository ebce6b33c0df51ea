// Walks through the dashboard and the API explorer, on the tables that browser_test.go has made.
import assert from "node:assert/strict";
import { desktop, enterToken, openTable, page, panel, phone, picture, press, screenshots, see, seeToast, walk } from "./browser.mjs";

const [open, guarded, markup] = process.argv.slice(2);

// WCAG asks for 4.5 to 1. The canvas mixes each badge's tint into the colours behind it.
function faintBadges() {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function luminance(...layers) {
    for (const colour of layers) Object.assign(canvas, { fillStyle: colour }).fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((n) => (n <= 10 ? n / 3294.6 : ((n / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  }
  return ["body", ".card"].flatMap((place) => ["", "good", "warn", "bad", "busy"].flatMap((tone) => {
    const parent = document.querySelector(place);
    const badge = parent.appendChild(Object.assign(document.createElement("span"), { className: `badge ${tone}` }));
    const { color, backgroundColor } = getComputedStyle(badge);
    const [text, behind] = [luminance(color), luminance(getComputedStyle(parent).backgroundColor, backgroundColor)];
    badge.remove();
    const contrast = Math.max(text / behind, behind / text);
    return contrast < 4.5 ? [`${tone} on ${place}: ${contrast}`] : [];
  }));
}

async function fitsAPhone(name) {
  await page.setViewportSize(phone);
  await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth);
  await picture(name);
  await page.setViewportSize(desktop);
}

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

  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    assert.deepEqual(await page.evaluate(faintBadges), [], colorScheme);
    await picture(`stuck-${colorScheme}`);
  }
  await fitsAPhone("stuck-narrow");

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
  await fitsAPhone("overview-narrow");
}

async function tokens() {
  await page.goto("about:blank");
  await page.goto(`${guarded}/ui#/tables/idle`);
  await see("This server needs a token.");
  await picture("token");
  await press("Cancel");
  await see("This server needs a token. This page may be out of date");
  await press("Sign in");
  await enterToken("wrong");
  await see("The server does not know that token.");
  await Promise.all([page.waitForEvent("load"), enterToken("writer-token-0123456789")]);
  await see(markup, panel("Recent log"));
  await see("Signed in as checkout: writer");
  await fitsAPhone("signed-in-narrow");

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
  await see("Signed in as admin");
  await see('"idle"', page.locator(".live-responses-table"));
  assert.equal(await page.getByText("admin-token").count(), 0, "the token is shown");
  await picture("docs", false);
  await Promise.all([page.waitForEvent("load"), press("Sign out")]);
  await press("Sign in");
  await enterToken("reader-token-0123456789");
  await see("Signed in as reader");
  await page.getByRole("link", { name: "Back to the dashboard" }).click();
  await see("All tables");
}

await walk(troubledTable, failingTable, busyTable, tokens, explorer);
