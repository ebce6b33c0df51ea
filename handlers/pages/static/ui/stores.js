// Says when a store is down, which no table's own status may show.
import { request } from "./api.js";
import { el, fill } from "./dom.js";
import { poll } from "./poll.js";
import { notice } from "./widgets.js";

/** @type {Record<string, string[]>} */
const outages = {
  postgres: ["Postgres is down.", "Commits queue up to their bound, and nothing is applied."],
  redis: ["Redis is down.", "Commits get a 503; reading goes on."],
  objects: ["The object store is down.", "Commits queue up to their bound, and readers fail."],
};

/** @param {AbortSignal} signal @param {(down: boolean) => void} [checked] */
export function storeNotices(signal, checked) {
  const node = el("div", { class: "stack", hidden: "" });
  poll(signal, 3000, async () => {
    /** @type {{stores: {name: string, trouble: string}[]}} */
    const { stores } = await request("/stores");
    const down = stores.filter((store) => store.trouble);
    node.hidden = down.length === 0;
    fill(node, ...down.map(({ name, trouble }) => notice("bad", outages[name][0], `${outages[name][1]} (${trouble})`)));
    checked?.(down.length > 0);
  });
  return node;
}
