// Looks at the overview of a server whose Redis is down.
import assert from "node:assert/strict";
import { page, see, walk } from "./browser.mjs";

await walk(async () => {
  await page.goto(process.argv[2]);
  await see("Redis is down.");
  await see("a store is down for all");
  assert.equal(await page.getByText("none needs attention").count(), 0);
});
