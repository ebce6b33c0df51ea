// Buttons that change something, and the message that says how it went.
import { request } from "./api.js";
import { byId, el } from "./dom.js";
import { refreshNow } from "./poll.js";

const toastMs = 8000;
let hideToast = 0;

/** @param {string} label @param {string} method @param {string} path @param {(reply: any) => string} describe */
export function action(label, method, path, describe) {
  // The path is an attribute so that fill never keeps one job's button for another.
  const button = el("button", { "data-path": path }, label);
  button.addEventListener("click", async () => {
    button.disabled = true;
    await request(path, method).then((reply) => toast(describe(reply), ""), (error) => toast(error.message, "bad"));
    button.disabled = false;
    refreshNow();
  });
  return button;
}

/** @param {string} text @param {string} tone */
function toast(text, tone) {
  const node = Object.assign(byId("toast"), { textContent: text, className: tone, hidden: false });
  clearTimeout(hideToast);
  hideToast = setTimeout(() => (node.hidden = true), toastMs);
}
