// The page that a script drives, and what all scripts say to it.
import assert from "node:assert/strict";
import { createRequire } from "node:module";

const { chromium } = createRequire(import.meta.url)("playwright-core");
export const screenshots = process.env.WEIR_TEST_SCREENSHOTS;
export const desktop = { width: 1280, height: 1029 };
export const phone = { width: 390, height: 800 };

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
export const page = await browser.newPage({ viewport: desktop });
// As in the Go tests, this is far longer than anything should take, so that a slow machine fails no test.
page.setDefaultTimeout(180_000);

const faults = [];
page.on("request", (request) => {
  const own = request.isNavigationRequest() || request.url().startsWith(`${new URL(page.url()).origin}/`);
  if (!own && !request.url().startsWith("data:")) faults.push(`request to ${request.url()}`);
});
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));

// A failure lists these, to tell a stalled request from a stalled page.
const unfinished = new Set();
page.on("request", (request) => unfinished.add(request));
page.on("requestfinished", (request) => unfinished.delete(request));
page.on("requestfailed", (request) => unfinished.delete(request));

// A toast goes within seconds, which a slow machine may miss. So the page keeps those that it has shown.
await page.addInitScript(() => {
  window.toasts = [];
  addEventListener("DOMContentLoaded", () => {
    const toast = document.getElementById("toast");
    if (toast) new MutationObserver(() => toast.checkVisibility() && toasts.push(toast.textContent)).observe(toast, { childList: true });
  });
});

export const seeToast = (text) =>
  page.waitForFunction((text) => toasts.some((toast) => (text instanceof RegExp ? text.test(toast) : toast.includes(text))), text);
export const see = (text, within = page) => within.getByText(text).first().waitFor();
export const panel = (name) => page.getByRole("region", { name, exact: true });
export const button = (name, within = page) => within.getByRole("button", { name, exact: true }).first();
export const picture = (name, fullPage = true) => screenshots && page.screenshot({ path: `${screenshots}/${name}.png`, fullPage });

export const press = (name, within = page) => button(name, within).click();

export async function openTable(name) {
  await page.getByRole("link", { name: "Tables" }).click();
  await page.getByRole("link", { name, exact: true }).click();
}

export async function enterToken(token) {
  await page.getByLabel("Token", { exact: true }).fill(token);
  await press("Use token");
}

export async function walk(...steps) {
  try {
    for (const step of steps) await step();
  } catch (error) {
    console.error({ faults, unfinished: [...unfinished].map((request) => request.url()) });
    console.error((await page.locator("body").innerText()).slice(0, 5000));
    throw error;
  } finally {
    await browser.close();
  }
  assert.deepEqual(faults, []);
}
