// Shows the view that the address names.
import { overview } from "./overview.js";
import { refreshNow } from "./poll.js";
import { tablePage } from "./table.js";

const showOverview = overview();
let view = new AbortController();
/** @type {string | undefined} */
let name;
let overviewScroll = 0;

function route() {
  view.abort();
  // Waking the old view's polls ends them, and clears their errors.
  refreshNow();
  view = new AbortController();
  if (!name) overviewScroll = scrollY;
  name = location.hash.match(/^#\/tables\/([\w.-]+)$/)?.[1];
  document.title = name ? `${name} · Weir` : "Weir";
  document.querySelector("main")?.replaceChildren(...(name ? tablePage(view.signal, name) : showOverview(view.signal)));
  scrollTo(0, name ? 0 : overviewScroll);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", route);
route();
