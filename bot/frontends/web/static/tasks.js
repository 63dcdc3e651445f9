// The queue: its tasks, and the form that adds one.

import { ask } from "./api.js";
import { place, threadLink } from "./cards.js";
import { h } from "./dom.js";
import { newKey } from "./drafts.js";
import { badge } from "./format.js";
import { submitsOnControlEnter, tell } from "./pressing.js";
import { repliesView } from "./replies.js";
import { redraw, state } from "./state.js";
import { strip } from "./timeline.js";

const BLANK = { text: "", passes: "", after: "", proof: true };
let draft = { ...BLANK, project: "", key: newKey() };
let sending = false;
const order = new Set(); // a task keeps its place when its state changes, and a new one goes last

export const forgetOrder = () => order.clear();

export function inOrder(handles) {
  for (const handle of handles) order.add(handle);
  return [...order].filter((handle) => handles.includes(handle));
}

export function taskView(row, scale) {
  const { task } = row;
  const diffAt = [`#/${row.handle}/diff`, task.page].filter(Boolean).join("/");
  return h(
    "li.task",
    { key: row.handle, "aria-label": `Task ${task.id}` },
    h(
      "div.asked",
      null,
      h("h3", null, threadLink(row), h("bdi.place", null, place(row))),
      taskFacts(task),
      repliesView(task, task.diff && diffAt),
    ),
    row.spans.length > 0 && strip(row, scale),
  );
}

export const taskFacts = ({ state: name, standing, facts }) =>
  h(
    "p.facts",
    null,
    badge(name),
    standing && h("strong", null, standing),
    facts.map((fact) => h("span", null, fact)),
  );

async function add(event) {
  event.preventDefault();
  if (sending || state.link !== "live") return;
  const sent = { ...draft, project: event.currentTarget.elements.project.value };
  sending = true;
  redraw();
  const reply = await ask("add", sent).catch(() => null);
  sending = false;
  // With no reply the key stays, so that a second try adds nothing twice.
  if (reply) draft.key = newKey();
  if (reply?.ok && draft.text === sent.text) draft = { ...draft, ...BLANK };
  tell(reply ?? { message: "No reply came. Look at the list before you change it and try again." });
}

export function addView(projects) {
  const oninput = ({ target }) => {
    draft[target.name] = target.type === "checkbox" ? target.checked : target.value;
    redraw();
  };
  const field = (label, tag, name, props, ...children) =>
    h("label", null, label, h(tag, { name, typed: draft[name], ...props }, children));
  const usual = projects.length === 1 ? projects[0] : "";
  const project = projects.includes(draft.project) ? draft.project : usual;
  const code = { autocapitalize: "off", spellcheck: "false" };
  return h(
    "details.add",
    null,
    h("summary", null, "Add a task"),
    h(
      "form",
      { oninput, onsubmit: add, onkeydown: submitsOnControlEnter },
      field(
        "Project",
        "select",
        "project",
        { typed: project, required: true },
        projects.map((value) => h("option", { value }, value)),
      ),
      field("What to do, or a checklist", "textarea", "text", { required: true, rows: 3 }),
      field("Tests that must pass, one a line (optional)", "textarea", "passes", {
        ...code,
        rows: 1,
      }),
      field("After task (optional)", "input", "after", { ...code, placeholder: "q1" }),
      h(
        "label.check",
        null,
        h("input", { type: "checkbox", name: "proof", ticked: draft.proof }),
        "A test must fail without the work, and pass with it",
      ),
      h("button.primary", { "aria-disabled": String(sending || state.link !== "live") }, "Queue"),
    ),
  );
}
