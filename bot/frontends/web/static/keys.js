// Keys for moving about. None presses a button: nobody approves by a slip of the hand.

import { closeNotice } from "./pressing.js";

function move(by) {
  const stops = [...document.querySelectorAll("[data-stop]")];
  const focused = document.activeElement;
  const side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const beyond = stops.filter((stop) => focused.compareDocumentPosition(stop) & side);
  beyond.at(by > 0 ? 0 : -1)?.focus();
}

const KEYS = {
  "/": () => document.querySelector("input[type=search]")?.focus(),
  j: () => move(1),
  k: () => move(-1),
  b: () => location.assign("#/"),
  c: () => location.assign("#/catalog"),
};

export function onKey(event) {
  if (event.key === "Escape") closeNotice();
  const typing = event.target.matches("input, textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
}
