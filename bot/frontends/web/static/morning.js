// The morning board.

import { cardView, clearButton, place, threadLink, trackCards } from "./cards.js";
import { h } from "./dom.js";
import { count, moment } from "./format.js";
import { state } from "./state.js";
import { addView, inOrder, taskView } from "./tasks.js";
import { axis, hoursPicker, legend, scaleOf, strip } from "./timeline.js";

const FURTHER = 50;
let typing;

export function morningView(change) {
  const { parts, wish } = state;
  const { waiting, sections } = parts.board;
  const cards = trackCards(waiting.pages);
  const rows = sections.flatMap((section) => section.rows.map((handle) => parts[handle]));
  const scale = scaleOf([...rows, ...cards.map((card) => card.row)]);
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => change({ filter: target.value }), 200);
  };
  const filter = { type: "search", value: wish.filter, maxlength: 200, oninput };
  return [
    h(
      "div.head",
      null,
      h("h1", { tabindex: -1 }, headline(waiting.total, parts.board.promotable)),
      h(
        "div.tools",
        null,
        h("input", { ...filter, "aria-label": "Filter threads", placeholder: "Filter threads" }),
        hoursPicker(change),
      ),
    ),
    legend(),
    h(
      "section.cards",
      { "aria-label": "Waiting on you" },
      cards.map((card) => cardView(card, scale)),
      h(
        "div.after",
        null,
        more("waiting", waiting.pages.length, waiting.total, change),
        clearButton(),
      ),
    ),
    parts.conditions.lines.length > 0 &&
      h(
        "ul.conditions",
        { "aria-label": "Conditions" },
        parts.conditions.lines.map((line) => h("li", null, line)),
      ),
    sections.map((section) => sectionView(section, scale, change)),
    cards.length + rows.length === 0 &&
      h(
        "p.empty",
        null,
        wish.filter
          ? "No thread matches."
          : "No thread is watched yet. Start an agent, and it appears here.",
      ),
    h(
      "p.totals",
      null,
      `Since ${moment(parts.totals.since)} · ${parts.totals.text.replace("\n", " · ")}`,
    ),
  ];
}

function headline(total, promotable) {
  if (total === 0 && promotable) return `${count(promotable, "task")} to promote`;
  if (total === 0) return state.wish.filter ? "No match waits on you" : "Nothing waits on you";
  return total === 1 ? "1 thing waits on you" : `${total.toLocaleString()} things wait on you`;
}

function more(name, shown, total, change) {
  if (shown >= total) return null;
  const { most } = state.parts.board;
  const left = (total - shown).toLocaleString();
  if (shown >= most) return h("p.muted", null, `${left} more. Filter to find one.`);
  const onclick = () =>
    change({ most: { ...state.wish.most, [name]: Math.min(most, shown + FURTHER) } });
  return h("button.link", { key: "more", type: "button", onclick }, `Show more (${left} left)`);
}

function sectionView({ name, heading, total, rows }, scale, change) {
  const [tasks, { projects }] = [name === "tasks", state.parts.board];
  const rowView = (row) =>
    h(
      "li.row",
      { key: row.handle },
      h(
        "div.about",
        null,
        threadLink(row),
        h("bdi.place", null, place(row)),
        row.note && h("span.note", { title: row.note }, row.note),
      ),
      strip(row, scale),
    );
  return h(
    "section.group",
    { key: name, class: `is-${name}`, "aria-label": heading },
    h(
      "header",
      null,
      h("h2", null, heading, h("span.count", null, total.toLocaleString())),
      rows.length > 0 && axis(scale),
    ),
    tasks && projects.length > 0 && addView(projects),
    h(
      "ul.rows",
      null,
      tasks
        ? inOrder(rows).map((handle) => taskView(state.parts[handle], scale))
        : rows.map((handle) => rowView(state.parts[handle])),
    ),
    more(name, rows.length, total, change),
  );
}
