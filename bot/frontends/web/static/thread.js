// One thread's page. What can be pressed comes before all that grows by itself.

import { ask } from "./api.js";
import { cardView, clearButton, nameOf, place, sectionsView, trackCards } from "./cards.js";
import { h } from "./dom.js";
import { typed } from "./drafts.js";
import { badge, moment, seconds, words } from "./format.js";
import { pressButton, pressForm } from "./pressing.js";
import { formView, repliesView } from "./replies.js";
import { now, redraw, state } from "./state.js";
import { taskFacts } from "./tasks.js";
import { axis, hoursPicker, legend, scaleOf, strip } from "./timeline.js";

const panel = (heading, ...content) =>
  h("section.panel", { key: heading, "aria-label": heading }, h("h2", null, heading), content);
let tail = {};

export function threadView(change) {
  const { parts, wish } = state;
  if (parts.missing) {
    return h("div.head", null, h("h1", { tabindex: -1 }, `There is no thread ${wish.view}`));
  }
  const [row, { thread }] = [parts[wish.view], parts];
  const scale = scaleOf([row]);
  return [
    h("div.head", null, h("h1", { tabindex: -1 }, nameOf(row))),
    row.task
      ? taskFacts({ ...row.task, facts: [place(row), ...row.task.facts] })
      : h(
          "p.facts.line",
          null,
          badge(row.state),
          h("bdi", null, place(row)),
          h("span", null, row.note),
        ),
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
      h(
        "div",
        null,
        actions(thread, row),
        thread.tail && tailView(row.handle, thread.tail),
        thread.task?.text && panel("The whole task", h("pre", null, thread.task.text)),
      ),
      h(
        "div",
        null,
        verification(parts.verification),
        grant(thread),
        about(thread, row),
        history("Decisions", parts.why, "Nothing has paged yet."),
        history("Log", parts.log, "Nobody has done anything yet."),
      ),
    ),
  ];
}

async function loadTail(handle, stamp) {
  const mine = (tail = { handle, stamp, reply: tail.handle === handle && tail.reply, busy: true });
  mine.reply = await ask("tail", { thread: handle }).catch(() => ({
    message: "The bot did not answer.",
  }));
  mine.busy = false;
  redraw();
}

function tailView(handle, stamp) {
  if (tail.handle !== handle || (tail.stamp !== stamp && !tail.busy)) loadTail(handle, stamp);
  const { sections, message } = tail.reply || { message: "Reading…" };
  return panel("Where it stands", sections ? sectionsView(sections) : h("p.muted", null, message));
}

function actions({ writes, controls, diff, followUp, pending, mutedUntil }, row) {
  const write = ({ label, press, reasons, note, limit, fits }) =>
    pressForm(
      "write",
      { label, press, limit, unfit: !fits, style: press.verb === "abort" ? "danger" : null },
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
  if (row.state === "unwatched" && row.task) return null; // it is closed
  return panel(
    "Actions",
    row.task && !row.task.paged && repliesView(row.task),
    followUp && formView(followUp),
    writes.map(write),
    h(
      "div.buttons",
      null,
      (row.task?.diff ?? diff) && h("a.button", { href: `#/${row.handle}/diff` }, "Diff"),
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

function about({ threadId, source, attempt, contract, task }, { host, branch }) {
  const own = task ? task.facts : branch && { branch };
  const facts = { ...own, host, source, attempt, contract: contract ?? "none", id: threadId };
  return panel("Thread", pairs(Object.entries(facts)));
}

export function verification(latest) {
  if (!latest) return panel("Checks", h("p.muted", null, "No verifier has run."));
  const { verdict, tree, diff, runs, findings, notes, limits } = latest;
  return panel(
    "Checks",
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
