// Knows when a click is half done. A redraw could then move or replace its target, and the click would be lost.

let clicked = Promise.resolve();
let release = () => {};

/** Resolves once no button or link is held down. */
export const clickDone = () => clicked;

addEventListener("pointerdown", ({ button, target }) => {
  release();
  if (button === 0 && target instanceof Element && target.closest("a, button, summary")) {
    clicked = new Promise((resolve) => (release = resolve));
  }
});

// The timeout lets the click itself go first.
for (const end of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(end, () => setTimeout(release));
