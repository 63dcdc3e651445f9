// Buttons that reach an agent. One that has just appeared, moved or changed its meaning takes no
// press for a moment, so nobody approves what slid under a finger.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { draftOf, edit, forgetSent, newKey, tooLong } from "./drafts.js";
import { redraw, state } from "./state.js";

const STEADY = 700;
const OVERTAKEN = "\nYour text was typed for what was here before. Edit it to send it now.";
const seen = new WeakMap(); // each button's place and meaning, and since when
const sending = new Set();
let timer;
// Counts replies, so that a double click is one press however quick the bot, and closed notices,
// since one may have lain over a button.
let upsets = 0;

function steady(button) {
  const box = button.getBoundingClientRect();
  const pinned = button.closest(".notice");
  const place = [box.x, box.y + (pinned ? 0 : scrollY)].map((at) => Math.round(at / 4));
  const stamp = `${place} ${button.dataset.meaning} ${upsets} ${state.link}`;
  if (seen.get(button)?.stamp !== stamp) seen.set(button, { stamp, since: performance.now() });
  return performance.now() - seen.get(button).since >= STEADY;
}

const ready = (button) =>
  steady(button) &&
  state.link === "live" &&
  !sending.has(button.dataset.meaning) &&
  !button.closest(".settled, .unfit");

/** Call after each drawing. `aria-disabled` keeps the focus, as `disabled` would not. */
export function arm() {
  const buttons = [...document.querySelectorAll("button[data-meaning]")];
  const results = buttons.map(ready);
  buttons.forEach((button, at) => button.setAttribute("aria-disabled", !results[at]));
  clearTimeout(timer);
  if (!buttons.every(steady)) timer = setTimeout(arm, STEADY / 4);
}

async function send(press, meaning) {
  sending.add(meaning);
  redraw();
  const reply = await ask("press", press).catch(() => ({
    message: "No reply came. Check the thread's log; pressing again cannot send it twice.",
    unknown: true,
  }));
  sending.delete(meaning);
  upsets += 1;
  if (reply.ok) forgetSent(press);
  tell({ ...reply, again: reply.renewable && { ...press, renew: true } });
  return reply;
}

export function tell(notice) {
  state.notice = notice;
  if (notice.ok) setTimeout(() => state.notice === notice && closeNotice(), 8000);
  redraw();
}

export function closeNotice() {
  if (state.notice) upsets += 1;
  state.notice = null;
  redraw();
}

// A finger that came down too early does not count, however long it stays.
const early = new WeakSet();
const onpointerdown = ({ currentTarget: button }) =>
  ready(button) ? early.delete(button) : early.add(button);
const counts = (button) => !early.delete(button) && ready(button);

export function pressButton(label, press, style) {
  const onclick = ({ currentTarget }) => counts(currentTarget) && send(press, press.key);
  const props = { key: press.key, class: style, "data-meaning": press.key, onclick, onpointerdown };
  return h("button", { type: "button", ...props }, label);
}

export function submitsOnControlEnter(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    event.currentTarget.requestSubmit();
  }
}

/** A form whose fields, `text` and `reason`, complete the command. */
export function pressForm(name, { label, press, style, unfit, limit }, ...fields) {
  const oninput = ({ target }) => {
    edit(press, { [target.name]: target.value });
    redraw();
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    const button = event.currentTarget.querySelector("button[data-meaning]");
    if (!counts(button)) return;
    const draft = draftOf(press);
    const message = tooLong(draft, limit);
    if (message) return tell({ message });
    const reply = await send({ ...draft.press, ...draft.values, key: draft.key }, press.key);
    if (reply.ok || reply.unknown || reply.renewable) return; // a second try has the same key
    draft.key = newKey();
    draft.overtaken = draft.values.text && draft.press.key !== button.dataset.meaning;
    if (draft.overtaken && state.notice) state.notice.message += OVERTAKEN;
    redraw();
  };
  const onkeydown = submitsOnControlEnter;
  return h(
    `form.${name}`,
    { key: press.verb, class: unfit && "unfit", oninput, onsubmit, onkeydown },
    fields,
    h("button", { key: "send", class: style, "data-meaning": press.key, onpointerdown }, label),
  );
}

export function noticeView() {
  const { notice } = state;
  return h(
    "div.notices",
    { role: "status" },
    notice &&
      h(
        "div.notice",
        { class: notice.ok ? "good" : "bad" },
        h("p", null, notice.message),
        notice.again && pressButton("Renew and send", notice.again, "primary"),
        h("button.quiet", { type: "button", onclick: closeNotice }, "Close"),
      ),
  );
}
