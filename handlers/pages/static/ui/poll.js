// Repeats the page's reads, and says when they fail.
import { report } from "./trouble.js";

// Resting several times as long as a read took keeps the page from adding to a busy server's load.
const restFactor = 3;
const maxRestMs = 15_000;

/** @type {Set<(value?: unknown) => void>} */
const sleepers = new Set();

/** Makes every poll read again at once. */
export const refreshNow = () => sleepers.forEach((wake) => wake());
document.addEventListener("visibilitychange", refreshNow);

/**
 * Runs read until the signal aborts, and not while the tab is hidden.
 * @param {AbortSignal} signal @param {number} everyMs @param {() => Promise<void>} read
 */
export async function poll(signal, everyMs, read) {
  while (!signal.aborted) {
    const start = performance.now();
    const { promise: rested, resolve: wake } = Promise.withResolvers();
    sleepers.add(wake);
    if (!document.hidden) report(read, await read().then(() => "", (error) => error.message));
    setTimeout(wake, Math.max(everyMs, Math.min(maxRestMs, restFactor * (performance.now() - start))));
    await rested;
    sleepers.delete(wake);
  }
  report(read, "");
}
