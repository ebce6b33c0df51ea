// The banner that says when the page cannot be trusted.
import { byId } from "./dom.js";

/** @type {Map<unknown, string>} */
const failures = new Map();

/** Sets or, with an empty text, clears what one source has to say. @param {unknown} source @param {string} failure */
export function report(source, failure) {
  if (failure) failures.set(source, failure);
  else failures.delete(source);
  const [first] = failures.values();
  byId("trouble").hidden = !first;
  const text = `${first} This page may be out of date, and keeps trying.`;
  if (first && byId("trouble").textContent !== text) byId("trouble").textContent = text;
}
