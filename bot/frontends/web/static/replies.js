// The buttons of a page or a task, and the field that goes with one of them.

import { h } from "./dom.js";
import { typed } from "./drafts.js";
import { pressButton, pressForm } from "./pressing.js";

const YES = ["approve-handoff", "promote"];

function styleOf({ verb, text }) {
  if (["abort", "queue drop"].includes(verb)) return "danger";
  return YES.includes(verb) || text === "approve" ? "primary" : null;
}

export function formView(form, readonly = false) {
  const field = {
    name: "text",
    typed: typed(form.press).text,
    rows: 1,
    required: form.required,
    readonly,
    placeholder: form.hint,
    "aria-label": form.title,
  };
  return pressForm("answer", { ...form, style: !form.replaces && "primary" }, h("textarea", field));
}

export function repliesView({ choices, aids, form }, diffAt, settled) {
  const button = ({ label, press }) =>
    press.key === form?.replaces
      ? formView(form, settled)
      : pressButton(label, press, styleOf(press));
  // The two ways to approve stand together.
  const yes = ({ press }) => press.verb === "approve-for-thread" || /^approve/.test(press.text);
  const sorted = form?.replaces ? [...choices].sort((a, b) => yes(b) - yes(a)) : choices;
  return h(
    "div.replies",
    null,
    form && !form.replaces && formView(form, settled),
    sorted.map(button),
    diffAt && h("a.button", { href: diffAt }, "Diff"),
    aids.map(button),
  );
}
