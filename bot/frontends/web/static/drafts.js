// What has been typed or picked and not yet sent. It outlives its field, and is never stored.

const drafts = new Map();

const placeOf = ({ verb, thread, page }) => `${verb} ${thread} ${page}`;
export const newKey = () => `web-${crypto.randomUUID()}`;

export const typed = (press) => drafts.get(placeOf(press))?.values ?? { text: "" };

/** Text stays bound to the command that was on offer when the typing began. */
export function draftOf(press) {
  const held = drafts.get(placeOf(press));
  if (held && (held.values.text || held.press.key === press.key)) return held;
  return begin(press, typed(press));
}

export function edit(press, changes) {
  const held = draftOf(press);
  const values = { ...held.values, ...changes };
  if (held.overtaken || !values.text) begin(press, values);
  else held.values = values;
}

function begin(press, values) {
  const draft = { press, values, key: newKey(), overtaken: false };
  drafts.set(placeOf(press), draft);
  return draft;
}

/** Text that was changed while its command was on the way has not been sent, and so stays. */
export function forgetSent(press) {
  const held = drafts.get(placeOf(press));
  if (held?.key !== press.key) return;
  if (held.values.text === press.text) drafts.delete(placeOf(press));
  else held.key = newKey();
}

export function tooLong({ values }, { what, most }) {
  const { length } = [...values.text];
  const refusal = `The ${what} has ${length} characters, and the limit is ${most}. Shorten it.`;
  return length > most && refusal;
}
