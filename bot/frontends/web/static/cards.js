// Open pages. One that closes keeps its place and its height until it is cleared, and a new one
// goes last, so that no button moves by itself.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { age } from "./format.js";
import { typed } from "./drafts.js";
import { pressButton, pressForm } from "./pressing.js";
import { redraw, state } from "./state.js";
import { axis, strip } from "./timeline.js";

const shown = new Map(); // by page id, in the order in which they came

export const forgetCards = () => shown.clear();

export function clearSettled() {
  for (const [id, card] of shown) if (card.settled) shown.delete(id);
  redraw();
}

export function clearButton() {
  const onclick = () => {
    clearSettled();
    document.querySelector("h1").focus({ preventScroll: true });
  };
  const any = [...shown.values()].some((card) => card.settled);
  return any && h("button.link", { type: "button", onclick }, "Clear settled");
}

export function trackCards(ids) {
  for (const card of shown.values()) card.settled = true;
  for (const id of ids) {
    const page = state.parts[`page:${id}`];
    shown.set(id, { page, row: state.parts[page.handle], settled: false });
  }
  for (const card of shown.values()) if (card.settled && !card.asked) askEnding(card);
  return [...shown.values()];
}

async function askEnding(card) {
  if (state.link !== "live") return;
  card.asked = true;
  const about = { thread: card.page.handle, page: card.page.id };
  card.ending = (await ask("ending", about).catch(() => ({}))).text;
  if (card.ending) redraw();
  else card.asked = false; // the next update asks again
}

export function place(row) {
  return row.host === "gateway:local" ? row.project : `${row.project} · ${row.host}`;
}

export function threadLink(row) {
  return h(
    "a.name",
    { href: `#/${row.handle}`, "data-stop": true },
    h("span.handle", null, row.handle),
    " ",
    h("bdi.title", null, row.title || "Untitled"),
  );
}

function styleOf({ verb, text }) {
  if (verb === "abort") return "danger";
  const yes = ["accept", "approve-handoff", "approve-for-thread"].includes(verb) || text === "approve";
  return yes ? "primary" : null;
}

/** Without `scale`, the card is on its thread's own page. */
export function cardView({ page, row, settled, ending }, scale) {
  const answer = { label: "Answer", press: page.answer, style: "primary" };
  const field = {
    name: "text",
    typed: page.answer && typed(page.answer).text,
    rows: 1,
    required: true,
    readonly: settled,
    placeholder: "Your answer",
    "aria-label": `Answer to ${row.handle}`,
  };
  const choices = page.choices.map(({ label, press }) => pressButton(label, press, styleOf(press)));
  // The files of a page are known only while it is open.
  const href = settled ? `#/${row.handle}/diff` : `#/${row.handle}/diff/${page.id}`;
  if (page.diff) choices.push(h("a.button", { href }, "Diff"));
  return h(
    "article.card",
    {
      key: page.id,
      class: settled ? "settled" : page.kind,
      "aria-label": `${row.handle} ${page.headline}`,
    },
    h(
      "div.asked",
      null,
      scale && h("h3", null, threadLink(row), h("bdi.place", null, place(row))),
      h(
        "p.headline",
        null,
        h("strong", null, page.headline),
        h("span.age", null, settled ? "settled" : age(page.since)),
      ),
      page.sections.map(({ style, text }) => h(style === "quote" ? "pre" : "p.plain", null, text)),
      h(
        "div.replies",
        null,
        page.answer && pressForm("answer", answer, h("textarea", field)),
        h("div.buttons", null, choices),
      ),
    ),
    h(
      "div.beside",
      null,
      scale && [axis(scale), strip(row, scale), h("p.spent", { "aria-hidden": "true" }, row.spent)],
      h("p.ending", null, settled && h("strong", null, ending)),
    ),
  );
}
