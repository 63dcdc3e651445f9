// A thread's diff, with the verifier's output beside it. It does not change while it is read.

import { ask } from "./api.js";
import { cardView, nameOf, trackCards } from "./cards.js";
import { h } from "./dom.js";
import { redraw, state } from "./state.js";
import { verification } from "./thread.js";

const RUNS_IN_A_PIECE = 40;

export async function loadDiff(thread, page = null) {
  const mine = (state.diff = { thread, page, reply: null });
  redraw();
  mine.reply = await ask("diff", { thread, page }).catch(() => ({
    message: "The bot did not answer.",
  }));
  redraw();
}

/** The browser lays out only the pieces that are in sight, and guesses the others' height. */
function pieces(runs) {
  return Array.from({ length: Math.ceil(runs.length / RUNS_IN_A_PIECE) }, (_, at) => {
    const piece = runs.slice(at * RUNS_IN_A_PIECE, (at + 1) * RUNS_IN_A_PIECE);
    const lines = piece.reduce((total, [, text]) => total + text.split("\n").length, 0);
    const spans = piece.map(([kind, text]) => h("span", { class: kind }, text));
    return h("span.piece", { "--lines": lines }, spans);
  });
}

export function diffView() {
  const { parts, diff } = state;
  const { thread, page, reply } = diff;
  // Only the page that these files belong to can be decided here.
  const cards = trackCards(parts.thread.pages.filter((id) => id === page));
  return [
    h(
      "div.head",
      null,
      h("h1", { tabindex: -1 }, h("a", { href: `#/${thread}` }, nameOf(parts[thread])), " · Diff"),
      page
        ? h("a.button", { href: `#/${thread}/diff` }, "Show the files as they are now")
        : h("button", { type: "button", onclick: () => loadDiff(thread) }, "Refresh"),
    ),
    reply?.ok
      ? h(
          "div.columns.review",
          null,
          h(
            "section",
            { "aria-label": "Diff" },
            reply.notes.map((note) => h("p.conditions", null, note)),
            h("pre.diff", null, pieces(reply.runs)),
          ),
          h(
            "div",
            null,
            verification(reply.verification),
            cards.map((card) => cardView({ ...card, page: { ...card.page, diff: false } })),
          ),
        )
      : h("p.empty", null, reply?.message ?? "Reading the files…"),
  ];
}
