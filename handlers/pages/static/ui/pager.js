// Steps through a list page by page.
import { el, fill } from "./dom.js";
import { count } from "./format.js";
import { muted } from "./widgets.js";

/** @param {() => void} turned is called when another page is wanted */
export function pager(turned) {
  const first = { cursor: "", skipped: 0 };
  let trail = [first];
  let next = first;
  const here = () => trail[trail.length - 1];
  const place = muted();
  const [back, forward] = ["Previous", "Next"].map((label) => el("button", {}, label));
  /** @param {typeof trail} pages */
  function turn(pages) {
    trail = pages;
    back.disabled = forward.disabled = true;
    // The next page is read from its top.
    if (back.checkVisibility() && (node.parentElement?.getBoundingClientRect().top ?? 0) < 0) node.parentElement?.scrollIntoView();
    turned();
  }
  back.addEventListener("click", () => turn(trail.slice(0, -1)));
  forward.addEventListener("click", () => turn([...trail, next]));
  const node = el("div", { class: "pager", hidden: "" }, place, back, forward);
  return {
    node,
    cursor: () => here().cursor,
    rewind: () => turn([first]),
    /** @param {number} shown @param {string | undefined} nextCursor @param {number} [total] */
    show(shown, nextCursor, total) {
      if (shown === 0 && trail.length > 1) return turn(trail.slice(0, -1));
      const { skipped } = here();
      next = { cursor: nextCursor ?? "", skipped: skipped + shown };
      const all = nextCursor ? total : next.skipped;
      fill(place, `${count(skipped + 1)} to ${count(next.skipped)}${all ? ` of ${count(all)}` : ", and more"}`);
      node.hidden = shown === 0;
      back.disabled = trail.length === 1;
      forward.disabled = !nextCursor;
      back.hidden = forward.hidden = back.disabled && forward.disabled;
    },
  };
}

/** Cuts a page from a list that is all at hand. @template T @param {T[]} items @param {string} cursor @param {number} size */
export function slice(items, cursor, size) {
  const end = Number(cursor) + size;
  return { items: items.slice(Number(cursor), end), nextCursor: end < items.length ? String(end) : undefined };
}
