// The catalog: every host's stored sessions, watched or not.

import { h } from "./dom.js";
import { age, clock, count } from "./format.js";
import { catalog, loadMore, refresh, setFilters } from "./sessions.js";

const STATUS = { notLoaded: "stored", systemError: "error" };
let typing;

export function catalogView() {
  const { filters, hosts, omitted, problem } = catalog;
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => setFilters({ search: target.value }), 300);
  };
  const search = { type: "search", value: filters.search, maxlength: 500, oninput };
  const tab = (name, archived) => {
    const onclick = () => setFilters({ archived });
    return h(
      "button",
      { type: "button", "aria-pressed": `${filters.archived === archived}`, onclick },
      name,
    );
  };
  return [
    h(
      "div.head",
      null,
      h("h1", { tabindex: -1 }, "Catalog"),
      h(
        "div.tools",
        null,
        h("input", {
          ...search,
          "aria-label": "Search titles",
          placeholder: "Search titles",
        }),
        h(
          "div.switch",
          { role: "group", "aria-label": "Show" },
          tab("Active", false),
          tab("Archived", true),
        ),
        h("button", { type: "button", onclick: refresh }, "Refresh"),
      ),
    ),
    h(
      "p.standing",
      { class: problem && "broke", "aria-busy": `${catalog.refreshing}` },
      problem ?? standing(),
    ),
    hosts && [...hosts.values()].map(hostView),
    omitted
      .filter((id) => !hosts.has(id))
      .map((id) =>
        h("section.host", { key: id }, h("header", null, h("h2", null, id)), moreButton(id, id)),
      ),
  ];
}

function standing() {
  if (!catalog.hosts) return "Asking the hosts…";
  const hosts = [...catalog.hosts.values()];
  const up = hosts.filter((host) => !host.error).length;
  const when = catalog.refreshing ? "refreshing…" : `as of ${clock(catalog.refreshedAt)}`;
  return `${up} of ${count(hosts.length, "host")} answered · ${when}`;
}

function moreButton(hostId, label) {
  const props = {
    type: "button",
    "aria-label": `Load more from ${label}`,
    onclick: () => loadMore(hostId),
  };
  return h("button.link", props, catalog.loading.has(hostId) ? "Loading…" : "Load more");
}

function hostView({ hostId, label, connected, error, sessions, nextCursor }) {
  const status = error ? (connected ? "failing" : "offline") : "connected";
  const none = nextCursor ? "None so far." : "None.";
  return h(
    "section.host",
    { key: hostId, "aria-label": label },
    h(
      "header",
      null,
      h(
        "h2",
        null,
        h("bdi", null, label),
        h("span.count", null, `${sessions.length}${nextCursor ? "+" : ""}`),
      ),
      h("code", null, hostId),
      h("span.badge", { class: `is-${status}` }, status),
    ),
    error && h("p.broke", null, error.message),
    sessions.length > 0 && h("ul.rows", null, sessions.map(sessionView)),
    sessions.length === 0 && !error && h("p.muted", null, none),
    nextCursor && moreButton(hostId, label),
  );
}

function sessionView({ threadId, handle, name, cwd, gitBranch, status, recencyAt, updatedAt }) {
  const title = h("bdi.title", { title: threadId }, name || "Untitled");
  const at = recencyAt ?? updatedAt;
  return h(
    "li.session",
    { key: threadId },
    handle
      ? h(
          "a.name",
          { href: `#/${handle}`, "data-stop": true },
          title,
          " ",
          h("span.handle", null, handle),
        )
      : h("span.name", { tabindex: -1, "data-stop": true }, title),
    h(
      "bdi.place",
      { title: cwd },
      [cwd?.split("/").slice(-2).join("/"), gitBranch].filter(Boolean).join(" · "),
    ),
    h("span.status", null, Object.hasOwn(STATUS, status) ? STATUS[status] : status),
    h("span.age", null, at && age(at)),
  );
}
