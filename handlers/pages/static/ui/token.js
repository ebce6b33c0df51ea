// Asks for the token, and keeps it for the life of the tab. The dashboard and the API explorer share it.
import { byId, el, fill } from "./dom.js";

const key = "weir-token";
const reason = el("p");
const input = el("input", {
  type: "password", "aria-label": "Token", autocomplete: "off", required: "", pattern: "\\s*[!-~]+\\s*", title: "The token alone, without its role",
});
const dialog = el("dialog", { "aria-label": "Enter a token" },
  el("form", { method: "dialog" },
    el("h2", {}, "Enter a token"), reason, input,
    el("p", { class: "muted" }, "A reader's token shows everything; the buttons need an admin's. It is kept until this tab closes."),
    el("div", {}, el("button", { class: "primary" }, "Use token"), " ", button("Cancel", () => dialog.close()))));
document.body.append(dialog);

/** Set once the dialog has been left without a token. It then opens only when the user asks. */
let declined = false;

export const token = () => sessionStorage.getItem(key);

/** @returns {Record<string, string>} */
export const authorization = () => (token() ? { Authorization: `Bearer ${token()}` } : {});

/** Resolves to whether a token was entered. All who ask meanwhile share the dialog. @param {string} why @returns {Promise<boolean>} */
export async function askForToken(why) {
  if (declined) return false;
  if (!dialog.open) {
    reason.textContent = why;
    input.value = dialog.returnValue = "";
    dialog.showModal();
  }
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  declined = dialog.returnValue !== "entered";
  if (declined) showAccount();
  return !declined;
}

dialog.addEventListener("submit", (event) => {
  event.preventDefault();
  const replaces = Boolean(token());
  sessionStorage.setItem(key, input.value.trim());
  dialog.close("entered");
  // What one token has shown must not stay for the next.
  if (replaces) location.reload();
  else showAccount();
});

/** @param {string} label @param {() => void} pressed */
function button(label, pressed) {
  const node = el("button", { type: "button" }, label);
  node.addEventListener("click", pressed);
  return node;
}

function signIn() {
  declined = false;
  askForToken(token() ? "It replaces the token that this tab uses now." : "This server needs a token.");
}

function signOut() {
  sessionStorage.removeItem(key);
  location.reload();
}

/** @param {{name: string, roles: {role: string, tables: string[]}[]}} info */
const describe = ({ name, roles }) =>
  `Signed in as ${name ? `${name}: ` : ""}${roles.map(({ role, tables }) => role + (tables.length ? ` of ${tables.join(", ")}` : "")).join("; ")}`;

async function showAccount() {
  const account = byId("account");
  const reply = await fetch("/token", { headers: authorization(), cache: "no-store" }).catch(() => undefined);
  if (!token()) return fill(account, (declined || reply?.status === 401) && button("Sign in", signIn));
  fill(account, el("span", { class: "muted" }, reply?.ok ? describe(await reply.json()) : ""), button("Change token", signIn), button("Sign out", signOut));
}
showAccount();

// Going back may bring a page up as an earlier token has left it.
addEventListener("pageshow", (event) => event.persisted && location.reload());
