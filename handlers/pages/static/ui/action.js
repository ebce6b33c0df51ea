// Buttons that change something, and the message that says how it went.
/** @import {Problem} from "./api.js" */
import { request } from "./api.js";
import { byId, el } from "./dom.js";
import { refreshNow } from "./poll.js";

const toastMs = 8000;
let hideToast = 0;

/**
 * @typedef {object} Action
 * @property {string} method
 * @property {string} path
 * @property {object} [body]
 * @property {string} [question] asked first
 * @property {(reply: any) => string} describe
 * @property {() => void} [ended] is called unless the outcome is unknown, so that the request may need to be sent again
 */

/** @param {string} label @param {Action} what */
export function action(label, { method, path, body, question, describe, ended }) {
  // The request is an attribute so that fill never keeps one row's button for another.
  const button = el("button", { type: "button", "data-request": JSON.stringify([path, body]) }, label);
  button.addEventListener("click", async (event) => {
    // By the second half of a double click, another row may lie under the pointer.
    if (event.detail > 1 || (question && !confirm(question))) return;
    button.disabled = true;
    try {
      toast(describe(await request(path, method, body)), "");
      ended?.();
    } catch (error) {
      const { code, message } = /** @type {Problem} */ (error);
      toast(message, "bad");
      if (code && code !== "unreachable" && code !== "unavailable") ended?.();
    }
    button.disabled = false;
    refreshNow();
  });
  return button;
}

/** @param {string} text @param {string} tone */
export function toast(text, tone) {
  const node = Object.assign(byId("toast"), { textContent: text, className: tone, hidden: false });
  clearTimeout(hideToast);
  hideToast = setTimeout(() => (node.hidden = true), toastMs);
}
