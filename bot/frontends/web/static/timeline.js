// A thread's night as a strip. Each kind differs in height or pattern as well as in colour.

import { h } from "./dom.js";
import { clock, day, moment } from "./format.js";
import { now, state } from "./state.js";

const NAMES = {
  working: "Working",
  waiting: "Waiting on a person",
  verifying: "Verifying",
  stalled: "Stalled",
  unseen: "Not seen",
};
const STEPS = [5, 15, 30, 60, 120, 180, 360, 720, 1440, 2880].map((minutes) => minutes * 60);

/** One scale for all strips: the hours asked for, less any at the start in which nothing ran. */
export function scaleOf(rows) {
  const end = now();
  const first = Math.min(end - 900, ...rows.map((row) => row.spans[0]?.[0] ?? end));
  const start = Math.max(end - state.wish.hours * 3600, first);
  return { start, end, at: (time) => ((Math.max(time, start) - start) / (end - start)) * 100 };
}

const percent = (number) => `${number.toFixed(1)}%`;

export function strip(row, scale) {
  const spans = row.spans.filter(([, to]) => (to ?? scale.end) > scale.start);
  return h(
    "div.strip",
    { role: "img", "aria-label": `Timeline: ${row.spent}` },
    spans.map(([from, to, doing]) =>
      h(`i.${doing}`, {
        "--from": percent(scale.at(from)),
        "--length": percent(scale.at(to ?? scale.end) - scale.at(from)),
        title: `${NAMES[doing]}, ${moment(from)} to ${to ? clock(to) : "now"}`,
      }),
    ),
  );
}

export function axis(scale) {
  const step = STEPS.find((seconds) => (scale.end - scale.start) / seconds <= 6) ?? STEPS.at(-1);
  const zone = new Date().getTimezoneOffset() * 60;
  const ticks = [];
  for (let at = Math.ceil((scale.start - zone) / step) * step + zone; at < scale.end; at += step) {
    if (scale.at(at) < 5 || scale.at(at) > 86) continue;
    const text = step < 86400 ? clock(at) : day(at);
    ticks.push(h("span", { "--from": percent(scale.at(at)) }, text));
  }
  return h("div.axis", { "aria-hidden": "true" }, ticks, h("span.now", null, "now"));
}

export function legend() {
  const item = ([doing, name]) => h("li", null, h("span.strip", null, h(`i.${doing}`)), name);
  return h("ul.legend", { "aria-label": "Legend" }, Object.entries(NAMES).map(item));
}

export function hoursPicker(change) {
  const choices = [
    [1, "Last hour"],
    [12, "Last 12 hours"],
    [24, "Last 24 hours"],
    [168, "Last 7 days"],
  ];
  return h(
    "select",
    { "aria-label": "Period", onchange: ({ target }) => change({ hours: Number(target.value) }) },
    choices.map(([value, name]) =>
      h("option", { value, selected: value === state.wish.hours }, name),
    ),
  );
}
