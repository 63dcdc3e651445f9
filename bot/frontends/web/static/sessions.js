// The catalog's data. A refresh reads again as many pages of each host as were loaded.

import { ask } from "./api.js";
import { now, redraw } from "./state.js";

const LIMIT = 20;

export const catalog = {
  filters: { search: "", archived: false },
  hosts: null, // by id; each has its `depth` in pages
  omitted: [], // those beyond what one query asks
  loading: new Set(),
  refreshing: false,
  refreshedAt: null,
  problem: null,
};

async function query(filters, more) {
  const reply = await ask("catalog", { ...filters, limit: LIMIT, ...more }).catch(() => ({}));
  if (!reply.hosts) throw new Error(reply.message ?? "The bot did not answer.");
  return reply;
}

async function firstPage(filters, hostId) {
  return { ...(await query(filters, { host: hostId })).hosts[0], depth: 1 };
}

async function withNextPage(filters, host) {
  const [next] = (await query(filters, { host: host.hostId, cursor: host.nextCursor })).hosts;
  if (next.error) return { ...host, error: next.error, connected: next.connected };
  const known = new Set(host.sessions.map((session) => session.threadId));
  const fresh = next.sessions.filter((session) => !known.has(session.threadId));
  return { ...next, sessions: [...host.sessions, ...fresh], depth: host.depth + 1 };
}

export function setFilters(changes) {
  Object.assign(catalog, { filters: { ...catalog.filters, ...changes }, hosts: null, omitted: [] });
  catalog.refreshing = false;
  catalog.loading = new Set();
  refresh();
}

export async function refresh() {
  if (catalog.refreshing) return;
  const { filters } = catalog;
  Object.assign(catalog, { refreshing: true, problem: null });
  redraw();
  let problem = null;
  try {
    const { hosts, omittedHosts = [] } = await query(filters);
    const opened = omittedHosts.filter((id) => catalog.hosts?.has(id));
    hosts.push(...(await Promise.all(opened.map((id) => firstPage(filters, id)))));
    const read = await Promise.all(hosts.map((host) => asDeepAsBefore(filters, host)));
    if (filters !== catalog.filters) return;
    catalog.hosts = new Map(read.map((host) => [host.hostId, unlessShallower(host)]));
    Object.assign(catalog, { omitted: omittedHosts, refreshedAt: now() });
  } catch (error) {
    problem = error.message;
  }
  if (filters === catalog.filters) Object.assign(catalog, { refreshing: false, problem });
  redraw();
}

async function asDeepAsBefore(filters, first) {
  let host = { ...first, depth: 1 };
  while (host.nextCursor && !host.error && host.depth < catalog.hosts?.get(host.hostId)?.depth) {
    host = await withNextPage(filters, host);
  }
  return host;
}

/** A host that failed keeps its rows, as does one that was loaded further meanwhile. */
function unlessShallower(host) {
  const before = catalog.hosts?.get(host.hostId);
  if (before && host.error) return { ...before, error: host.error, connected: host.connected };
  return before && host.nextCursor && before.depth > host.depth ? before : host;
}

export async function loadMore(hostId) {
  const { filters, hosts, loading } = catalog;
  if (loading.has(hostId)) return;
  loading.add(hostId);
  redraw();
  try {
    const known = hosts.get(hostId);
    const host = await (known ? withNextPage(filters, known) : firstPage(filters, hostId));
    if (filters === catalog.filters) catalog.hosts.set(hostId, host);
  } catch (error) {
    catalog.problem = error.message;
  }
  loading.delete(hostId);
  redraw();
}
