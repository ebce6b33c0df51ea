// Asks for the token, and keeps it for the life of the tab.
import { byId } from "./dom.js";

const key = "weir-token";
const dialog = /** @type {HTMLDialogElement} */ (byId("sign-in"));
const input = /** @type {HTMLInputElement} */ (byId("token"));
const account = byId("account");

let changing = false;

export const token = () => sessionStorage.getItem(key);

/** Resolves once the dialog closes. All who ask meanwhile share it. @param {string} reason */
export function askForToken(reason) {
  if (!dialog.open) {
    byId("sign-in-reason").textContent = reason;
    input.value = "";
    dialog.showModal();
  }
  return new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
}

dialog.addEventListener("submit", () => {
  sessionStorage.setItem(key, input.value.trim());
  // What one token has shown must not stay for the next.
  if (changing) location.reload();
  account.hidden = false;
});
account.hidden = !token();
byId("change-token").addEventListener("click", async () => {
  changing = true;
  await askForToken("It replaces the token that this tab uses now.");
  changing = false;
});

byId("sign-out").addEventListener("click", () => {
  sessionStorage.removeItem(key);
  location.reload();
});
