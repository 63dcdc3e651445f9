// Times, numbers and states, in the browser's zone and language.

import { h } from "./dom.js";
import { now } from "./state.js";

const formatter = (options) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (at) => format.format(at * 1000);
};
const TIME = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };

export const clock = formatter(TIME);
export const day = formatter({ weekday: "short" });
export const moment = formatter({ weekday: "short", ...TIME });
export const seconds = (iso) => Date.parse(iso) / 1000;
export const words = (name) => name.replaceAll("_", " ");
export const badge = (name) => h("span.badge", { class: `is-${name}` }, words(name));
export const count = (number, noun) =>
  `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export function age(since) {
  const minutes = Math.floor((now() - since) / 60);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  if (minutes < 1440) return `${Math.floor(minutes / 60)}h ${minutes % 60}m ago`;
  return `${Math.floor(minutes / 1440)}d ago`;
}
