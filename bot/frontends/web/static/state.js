// What the page knows, and a way to ask for it to be drawn again.

export const state = {
  wish: { view: "board", hours: 12, filter: "", most: {} },
  parts: null, // the view's named parts, once the first update has come
  link: "connecting", // or "live", "lost"
  heardAt: null,
  skew: 0, // the bot's clock, less ours
  signedOut: null, // why
  notice: null,
  diff: null, // the one that is shown in place of its thread
};

export const now = () => Date.now() / 1000 + state.skew;

let draw = () => {};
let due = false;

export function drawWith(drawer) {
  draw = drawer;
}

export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    draw();
  });
}
