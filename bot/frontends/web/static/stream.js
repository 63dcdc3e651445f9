// Follows the current view. `EventSource` cannot send a header, so this reads the stream itself.

import { hasToken, post } from "./api.js";
import { redraw, state } from "./state.js";

const SILENCE = 15_000; // three heartbeats
let current = null;

export async function follow(failures = 0) {
  current?.abort();
  const mine = (current = new AbortController());
  // A hidden tab would hold one of the six connections that a browser allows us.
  if (!hasToken() || document.hidden) return;
  let heard = false;
  let watchdog = setTimeout(() => mine.abort(), SILENCE);
  try {
    for await (const update of updates(mine.signal)) {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => mine.abort(), SILENCE);
      take(update, !heard);
      heard = true;
    }
  } catch {
    // However it ended, the link is lost.
  }
  clearTimeout(watchdog);
  if (current !== mine) return;
  state.link = "lost";
  redraw();
  const tries = heard ? 0 : failures + 1;
  setTimeout(() => current === mine && follow(tries), Math.min(4000, 250 * 2 ** tries));
}

async function* updates(signal) {
  const response = await post("stream", state.wish, signal);
  if (!response.ok) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done && !signal.aborted;) {
    const events = (rest + chunk.value).split("\n\n");
    rest = events.pop();
    for (const event of events) yield JSON.parse(event.slice("data: ".length));
  }
}

function take({ now, changed, gone }, whole) {
  state.parts = Object.assign(whole ? {} : (state.parts ?? {}), changed);
  for (const name of gone) delete state.parts[name];
  Object.assign(state, { link: "live", heardAt: now, skew: now - Date.now() / 1000 });
  redraw();
}
