// One thread's page. What can be pressed comes before all that grows by itself.

import { cardView, clearButton, place, trackCards } from "./cards.js";
import { h } from "./dom.js";
import { typed } from "./drafts.js";
import { moment, seconds, words } from "./format.js";
import { pressButton, pressForm } from "./pressing.js";
import { now, state } from "./state.js";
import { axis, hoursPicker, legend, scaleOf, strip } from "./timeline.js";

const panel = (heading, ...content) =>
  h("section.panel", { key: heading, "aria-label": heading }, h("h2", null, heading), content);
const badge = (name) => h("span.badge", { class: `is-${name}` }, words(name));

export function threadView(change) {
  const { parts, wish } = state;
  if (parts.missing) {
    return h("div.head", null, h("h1", { tabindex: -1 }, `There is no thread ${wish.view}`));
  }
  const [row, { thread }] = [parts[wish.view], parts];
  const scale = scaleOf([row]);
  return [
    h(
      "div.head",
      null,
      h(
        "h1",
        { tabindex: -1 },
        h("span.handle", null, row.handle),
        " ",
        h("bdi", null, row.title || "Untitled"),
      ),
    ),
    h("p.facts", null, badge(row.state), h("bdi", null, place(row)), h("span", null, row.note)),
    h(
      "div.night",
      null,
      axis(scale),
      strip(row, scale),
      h("p.spent", null, row.spent),
      h("div.key", null, legend(), hoursPicker(change)),
    ),
    h(
      "section.cards",
      { "aria-label": "Open pages" },
      trackCards(thread.pages).map((card) => cardView(card)),
      h("div.after", null, clearButton()),
    ),
    h(
      "div.columns",
      null,
      h("div", null, actions(thread, row), grant(thread), about(thread, row)),
      h(
        "div",
        null,
        verification(parts.verification),
        history("Decisions", parts.why, "Nothing has paged yet."),
        history("Log", parts.log, "Nobody has done anything yet."),
      ),
    ),
  ];
}

function actions({ writes, controls, diff, pending, mutedUntil }, row) {
  const write = ({ label, press, reasons, note, fits }) =>
    pressForm(
      "write",
      { label, press, unfit: !fits, style: press.verb === "abort" ? "danger" : null },
      h(
        "select",
        {
          name: "reason",
          typed: typed(press).reason ?? press.reason,
          "aria-label": `Reason to ${press.verb}`,
        },
        reasons.map((value) => h("option", { value }, words(value))),
      ),
      note &&
        h("input", {
          name: "text",
          typed: typed(press).text,
          "aria-label": "Note",
          placeholder: "Note (optional)",
        }),
    );
  const unfit = writes.filter(({ fits }) => !fits).map(({ press }) => press.verb);
  return panel(
    "Actions",
    writes.map(write),
    h(
      "div.buttons",
      null,
      diff && h("a.button", { href: `#/${row.handle}/diff` }, "Diff"),
      controls.map(({ label, press }) => pressButton(label, press)),
    ),
    unfit.length > 0 &&
      h("p.muted", null, `In the state ${row.state}, it takes no ${unfit.join(" or ")}.`),
    pending && h("p.muted", null, `Pending: ${pending.action} (${pending.delivery}).`),
    mutedUntil && h("p.muted", null, `Muted until ${moment(mutedUntil)}.`),
  );
}

const pairs = (entries) =>
  h(
    "dl",
    null,
    entries.map(([name, value]) => [h("dt", null, name), h("dd", null, value)]),
  );

function grant({ grant: { remaining, expiresAt }, allowed }) {
  if (!expiresAt) return panel("Grant", h("p.muted", null, "None: this thread is only observed."));
  const end = seconds(expiresAt);
  const left = Object.entries(remaining).map(([action, number]) => [
    action,
    `${number} of ${allowed[action]} left`,
  ]);
  return panel("Grant", pairs([...left, [end > now() ? "until" : "expired", moment(end)]]));
}

function about({ threadId, source, attempt, contract }, row) {
  const facts = { host: row.host, source, attempt, contract: contract ?? "none", id: threadId };
  return panel("Thread", pairs(Object.entries(facts)));
}

export function verification(latest) {
  if (!latest) return panel("Verifier's verification", h("p.muted", null, "No verifier has run."));
  const { verdict, tree, diff, runs, findings, notes, limits } = latest;
  return panel(
    "Verifier's verification",
    h(
      "p.facts",
      null,
      badge(verdict),
      tree && [h("span", null, diff), h("code", null, `tree ${tree}`)],
    ),
    [...notes, limits && `Note: ${limits}.`].filter(Boolean).map((note) => h("p", null, note)),
    runs.map(({ command, passed, result, output }) =>
      h(
        "div.run",
        null,
        h(
          "p",
          null,
          h("code", null, command),
          h("span", { class: passed ? "passed" : "broke" }, result),
        ),
        output && h("pre", null, output),
      ),
    ),
    findings.map(({ issue, subject, detail }) =>
      h(
        "p.finding",
        null,
        `${verdict === "verified" ? "Accepted" : "Found"}: ${issue}`,
        subject && [": ", h("code", null, subject)],
        detail && ` (${detail})`,
      ),
    ),
  );
}

function history(heading, { entries }, empty) {
  const entry = ({ at, event, text }) =>
    h(
      "li",
      { key: `${at} ${event}`, class: `is-${event}` },
      h("time", { datetime: at }, moment(seconds(at))),
      h("span", null, text),
    );
  return panel(
    heading,
    entries.length ? h("ol.history", null, entries.map(entry)) : h("p.muted", null, empty),
  );
}
