// Calls the server, and turns its problems into sentences.
import { clickDone } from "./pointer.js";
import { askForToken, authorization, token } from "./token.js";
import { report } from "./trouble.js";

const lateMs = 4000;
const timeoutMs = 30_000;

export class Problem extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {string} name */
export const tablePath = (name) => `/tables/${encodeURIComponent(name)}`;

/** @param {string} path @param {string} method @param {object} [body] @param {(text: string) => any} parse @returns {Promise<any>} */
export async function request(path, method = "GET", body = undefined, parse = JSON.parse) {
  for (;;) {
    const sent = token();
    /** @type {number} */
    const late = setTimeout(() => method === "GET" && report(late, "The server is slow to answer."), lateMs);
    const response = await fetch(path, {
      method,
      body: JSON.stringify(body),
      cache: "no-store",
      headers: authorization(),
      signal: AbortSignal.timeout(timeoutMs),
    }).catch(() => {
      throw new Problem("unreachable", "The server does not answer.");
    }).finally(() => {
      clearTimeout(late);
      report(late, "");
    });
    // What a token has shown goes once the server no longer takes it.
    if (response.ok || response.status === 401) document.querySelector("main")?.toggleAttribute("hidden", !response.ok);
    // The page is redrawn only after a reply, so holding replies back keeps it still during a click.
    if (response.ok) return response.text().then(parse).finally(clickDone);
    if (response.status !== 401) throw await problem(response);
    const why = sent ? "The server does not know that token." : "This server needs a token.";
    if (sent === token() && !(await askForToken(why))) throw new Problem("unauthenticated", why);
  }
}

/** Keeps each number as it was written, since a double would round a long or a decimal. @param {string} text */
export const parseExactly = (text) => {
  /** @type {any} */
  const json = JSON;
  /** @param {string} _ @param {unknown} value @param {{source: string}} [context] */
  const exact = (_, value, context) => (typeof value === "number" && context ? json.rawJSON(context.source) : value);
  return json.parse(text, exact);
};

/** @param {Response} response */
async function problem(response) {
  // A proxy's error page is not JSON.
  const { code = "", detail = response.statusText } = await response.json().catch(() => ({}));
  if (response.status === 403 && token()) {
    return new Problem(code, `Your token may not do that: ${detail}. Use “Change token” to enter another.`);
  }
  return new Problem(code, `The server answered ${response.status}: ${detail}.`);
}
