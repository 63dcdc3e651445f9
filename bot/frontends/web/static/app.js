// The frame around the views, and which of them is shown.

import { hasToken, remember, remembered, signIn, signOut } from "./api.js";
import { clearSettled, forgetCards } from "./cards.js";
import { catalogView } from "./catalog.js";
import { diffView, loadDiff } from "./diff.js";
import { h, render } from "./dom.js";
import { clock, count } from "./format.js";
import { onKey } from "./keys.js";
import { morningView } from "./morning.js";
import { arm, noticeView } from "./pressing.js";
import { refresh } from "./sessions.js";
import { drawWith, redraw, state } from "./state.js";
import { follow } from "./stream.js";
import { forgetOrder } from "./tasks.js";
import { threadView } from "./thread.js";

const REFRESH_CATALOG = 30_000;
const ROUTE = /^#\/(catalog$|t\d{1,12})(\/diff(?:\/(.+))?)?$/;
let arrived = false; // at a view whose heading has yet to get the focus
let drawnFor = ""; // the filter whose cards are on the page

function change(changes) {
  state.wish = { ...state.wish, ...changes };
  follow();
}

async function route() {
  const code = location.hash.match(/^#login=(.+)/)?.[1];
  if (code) {
    history.replaceState(null, "", "#/");
    await signIn(code);
  }
  const [, view = "board", diff, page] = location.hash.match(ROUTE) ?? [];
  forgetCards();
  forgetOrder();
  state.parts = state.diff = null;
  if (diff && hasToken()) loadDiff(view, page);
  arrived = true;
  change({ view });
  refreshCatalog();
  redraw();
}

function refreshCatalog() {
  if (state.wish.view === "catalog" && hasToken() && !document.hidden) refresh();
}

function bar() {
  const tab = (name, view, href) =>
    h("a", { href, "aria-current": state.wish.view === view && "page" }, name);
  const troubles = state.parts?.conditions?.lines.length;
  const link = { connecting: "Connecting", live: "Live", lost: "Offline" }[state.link];
  const onclick = () => document.querySelector(".conditions").scrollIntoView({ block: "center" });
  return h(
    "header.bar",
    null,
    h(
      "span.brand",
      null,
      h("img", { src: "/static/icon.svg", alt: "" }),
      h("span", null, "Threadwarden"),
    ),
    hasToken() && [
      h("nav", null, tab("Board", "board", "#/"), tab("Catalog", "catalog", "#/catalog")),
      troubles > 0 && h("button.troubles", { type: "button", onclick }, count(troubles, "notice")),
      h("span.pulse", { class: state.link }, link),
    ],
  );
}

function lostView() {
  const since = state.heardAt ? ` This is how things stood at ${clock(state.heardAt)}.` : "";
  return h("p.lost-bot", { role: "alert" }, `Lost the bot; trying again.${since}`);
}

function signedOutView() {
  return h(
    "div.door",
    null,
    h("h1", { tabindex: -1 }, "Sign in"),
    state.signedOut && h("p", { role: "alert" }, state.signedOut),
    h("p.muted", null, "Run this on the bot's machine, and open the link that it prints:"),
    h("pre", null, "threadwarden board"),
  );
}

function footer() {
  const stay = {
    type: "checkbox",
    checked: remembered(),
    onchange: (e) => remember(e.target.checked),
  };
  const key = (name, does) => h("span", null, h("kbd", null, name), does);
  return h(
    "footer",
    null,
    h("label", null, h("input", stay), "Stay signed in after a reload (only where no agent runs)"),
    h("button.link", { type: "button", onclick: signOut }, "Sign out"),
    h(
      "p.keys",
      null,
      key("j", "next"),
      key("k", "previous"),
      key("/", "search"),
      key("b", "board"),
      key("c", "catalog"),
    ),
  );
}

function view() {
  if (!hasToken()) return signedOutView();
  if (state.wish.view === "catalog") return catalogView();
  if (!state.parts) return null;
  if (state.diff && !state.parts.missing) return diffView();
  if (state.wish.view !== "board") return threadView(change);
  // What a filter hides has not been settled.
  if (drawnFor !== state.parts.board.filter) forgetCards();
  drawnFor = state.parts.board.filter;
  return morningView(change);
}

drawWith(() => {
  const lost = hasToken() && state.link === "lost";
  render(document.getElementById("app"), [
    bar(),
    h("main", { key: state.wish.view, class: lost && "stale" }, view()),
    hasToken() && footer(),
    h("div.overlay", null, noticeView(), lost && lostView()),
  ]);
  const waiting = state.parts?.board?.waiting.total;
  document.title = `${waiting ? `(${waiting}) ` : ""}Threadwarden`;
  const heading = document.querySelector("h1");
  if (arrived && heading) {
    arrived = false;
    heading.focus();
    scrollTo(0, 0);
  }
  arm();
});

addEventListener("hashchange", route);
addEventListener("keydown", onKey);
addEventListener("resize", arm);
document.addEventListener("visibilitychange", () => {
  if (document.hidden) clearSettled();
  state.link = "connecting"; // nothing can be pressed until the page is current again
  follow();
  refreshCatalog();
  redraw();
});
setInterval(refreshCatalog, REFRESH_CATALOG);
route();
