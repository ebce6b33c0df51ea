// Shows the view that the address names.
import { overview } from "./overview.js";
import { refreshNow } from "./poll.js";
import { tablePage } from "./table.js";

let view = new AbortController();

function route() {
  view.abort();
  // Waking the old view's polls ends them, and clears their errors.
  refreshNow();
  view = new AbortController();
  const name = location.hash.match(/^#\/tables\/([\w-]+)$/)?.[1];
  document.title = name ? `${name} · Weir` : "Weir";
  document.querySelector("main")?.replaceChildren(...(name ? tablePage(view.signal, name) : overview(view.signal)));
}

addEventListener("hashchange", route);
route();
