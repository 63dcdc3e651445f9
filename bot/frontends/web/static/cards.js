// Open pages. One that closes keeps its place and its height until it is cleared, and a new one
// goes last, so that no button moves by itself.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { age } from "./format.js";
import { repliesView } from "./replies.js";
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

export function place({ project, branch, host, title }) {
  const usual = [title, "main", "master"].includes(branch);
  const parts = [project, !usual && branch, host !== "gateway:local" && host];
  return parts.filter(Boolean).join(" · ");
}

export const nameOf = ({ handle, task, title }) => [
  h("span.handle", null, task ? `${task.id} · ${handle}` : handle),
  " ",
  h("bdi.title", null, title || (task ? "Task" : "Untitled")),
];

export const sectionsView = (sections) =>
  sections.map(({ style, text }) => h(style === "quote" ? "pre" : "p.plain", null, text));

export const threadLink = (row) =>
  h("a.name", { href: `#/${row.handle}`, "data-stop": true }, nameOf(row));

/** Without `scale`, the card is on its thread's own page. */
export function cardView({ page, row, settled, ending }, scale) {
  // The files of a page are known only while it is open.
  const href = settled ? `#/${row.handle}/diff` : `#/${row.handle}/diff/${page.id}`;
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
        h("span.age", null, age(page.since)),
        settled && h("span.ending", { title: ending }, ending ?? "Settled"),
      ),
      sectionsView(page.sections),
      repliesView(page, page.diff && href, settled),
    ),
    scale &&
      h(
        "div.beside",
        null,
        axis(scale),
        strip(row, scale),
        h("p.spent", { "aria-hidden": "true" }, row.spent),
      ),
  );
}
