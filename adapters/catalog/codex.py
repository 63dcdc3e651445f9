"""Lists and reads a Codex endpoint's threads, on connections that can do nothing else."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Container, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from ...templates.untrusted import safe
from ..agents import AgentUnavailable
from ..agents.codex import wire
from ..agents.codex.endpoint import Endpoint
from ..agents.codex.rpc import CALL_ERRORS, Json, Limits, Rpc, RpcError, connect
from ..agents.codex.stdio import private_server
from .records import DEADLINE, MOST_SESSIONS, CatalogError, Kind, Page, Query, Session, host_id

IDLE = 30
SEARCH_PAGES = 10
SEARCH_TIME = 3
MOST_LOADED = 1000
MOST_TURNS = 10
MOST_ITEMS = 40  # of one turn
LONGEST_TEXT = 4000
ROOM = 40_000  # characters, for all turns together
_READING = frozenset({"thread/loaded/list", "thread/read", "thread/turns/list"})
_LISTING = frozenset({"thread/list"})
LIMITS = Limits(deadline=DEADLINE, strays=1000, frame=16_000_000)
_EVERY_THREAD = wire.EVERY_THREAD | {
    "sourceKinds": [*wire.SOURCE_KINDS, "unknown"],
    "sortKey": "recency_at",  # the cursors of `updated_at` skip threads that share a millisecond
}
# Codex's cursors do not say which way they lead, so ours start with one of these.
_OLDER, _NEWER = "o", "n"

Opener = Callable[[], AbstractAsyncContextManager[Rpc]]


@asynccontextmanager
async def _over_websocket(endpoint: Endpoint, allowed: Container[str]) -> AsyncIterator[Rpc]:
    async with connect(endpoint, allowed=allowed, limits=LIMITS) as rpc, rpc.listening():
        yield rpc


# ---- stored threads, for the catalog ----


class _SharedConnection:
    """A connection that queries share. Its own task closes it when idle, so no query waits."""

    def __init__(self, opener: Opener) -> None:
        self._rpc: Rpc | None = None
        self._settled = asyncio.Event()  # it has opened, or failed to
        self._users = 0
        self._timer: asyncio.TimerHandle | None = None
        self._suspect = self._ending = False
        self.task = asyncio.create_task(self._hold(opener))

    @property
    def reusable(self) -> bool:
        return not (self._suspect or self._ending or (self._rpc and self._rpc.closed))

    @asynccontextmanager
    async def use(self) -> AsyncIterator[Rpc]:
        self._users += 1
        if self._timer:
            self._timer.cancel()
        try:
            await self._settled.wait()
            if self._rpc is None or self._ending or self._rpc.closed:
                raise AgentUnavailable("no connection")
            yield self._rpc
        except BaseException as error:
            # A refusal shows that the server is alive. After anything else, start afresh.
            self._suspect |= not isinstance(error, RpcError)
            raise
        finally:
            self._users -= 1
            if not self._users:
                idle = IDLE if self.reusable else 0
                self._timer = asyncio.get_running_loop().call_later(idle, self.end)

    def end(self) -> None:
        if not self._ending:  # a second cancel would cut the clean-up short
            self._ending = True
            self.task.cancel()

    async def _hold(self, opener: Opener) -> None:
        try:
            with suppress(Exception):  # whatever it was, the queries find no connection
                async with opener() as self._rpc:
                    self._settled.set()
                    await self._rpc.ended.wait()
                    self._ending = True
        finally:
            self._ending = True
            self._settled.set()


class CodexHost:
    kind: Kind = "gateway"

    def __init__(self, own_id: str, label: str, opener: Opener) -> None:
        self.own_id, self.host_id, self.label = own_id, host_id("gateway", own_id), label
        self._opener = opener
        self._connections: list[_SharedConnection] = []  # all but the last are on their way out

    @classmethod
    def stdio(
        cls, own_id: str, label: str, command: Sequence[str] = (), cwd: Path | None = None
    ) -> Self:
        """With no command, this starts a private server of the local Codex."""
        return cls(own_id, label, partial(private_server, _LISTING, command, cwd, limits=LIMITS))

    @classmethod
    def websocket(cls, own_id: str, label: str, endpoint: Endpoint) -> Self:
        return cls(own_id, label, partial(_over_websocket, endpoint, _LISTING))

    async def list(self, query: Query) -> Page:
        self._connections = [each for each in self._connections if not each.task.done()]
        if not (self._connections and self._connections[-1].reusable):
            self._connections.append(_SharedConnection(self._opener))
        try:
            async with asyncio.timeout(DEADLINE), self._connections[-1].use() as rpc:
                return await _search(rpc, query)
        except (*CALL_ERRORS, TimeoutError, ValueError):
            raise CatalogError("APP_SERVER_UNAVAILABLE") from None

    async def close(self) -> None:
        for connection in self._connections:
            connection.end()
        if self._connections:
            await asyncio.wait([connection.task for connection in self._connections])


async def _search(rpc: Rpc, query: Query) -> Page:
    """Search by name here. Codex's own search matches prompts too, and so would leak them."""
    given = query.cursor or _OLDER
    newer, cursor = given[0] == _NEWER, given[1:] or None
    found: list[Session] = []
    back, until = None, time.monotonic() + SEARCH_TIME
    for _ in range(SEARCH_PAGES):
        read = partial(_read, rpc, query.archived, cursor, newer)
        page = await read(MOST_SESSIONS if query.search else query.limit)
        room = query.limit - len(found)
        hits = [at for at, session in enumerate(page.sessions) if query.matches(session)]
        if len(hits) > room:  # read up to the first that does not fit, for a cursor just before it
            page = await read(hits[room])
        found += filter(query.matches, page.sessions)
        cursor, back = page.next_cursor, back or page.backwards_cursor
        if not (cursor and query.search) or len(found) >= query.limit or time.monotonic() > until:
            break
    found = found[: query.limit]
    if newer:
        found, cursor, back = found[::-1], back, cursor
    older, back = cursor and _OLDER + cursor, back and _NEWER + back
    return Page(sessions=found, next_cursor=older, backwards_cursor=back)


async def _read(rpc: Rpc, archived: bool, cursor: str | None, newer: bool, limit: int) -> Page:
    reply = await rpc.call(
        "thread/list",
        archived=archived,
        cursor=cursor,
        limit=limit,
        sortDirection="asc" if newer else "desc",
        **_EVERY_THREAD,
    )
    threads = reply.get("data")
    if not isinstance(threads, list) or len(threads) > limit:
        raise ValueError("not a page of threads")
    return Page(
        sessions=[_session(thread, archived) for thread in threads],
        next_cursor=reply.get("nextCursor"),
        backwards_cursor=reply.get("backwardsCursor"),
    )


def _session(thread: Json, archived: bool = False) -> Session:
    status, source = thread.get("status") or {}, thread.get("source")
    if isinstance(source, dict):  # keep only its kind: a sub-agent's holds a path and free text
        source = next((kind for kind in ("subAgent", "custom") if kind in source), "unknown")
    kept = ("sessionId", "name", "cwd", "createdAt", "updatedAt", "recencyAt")
    fields = {key: thread.get(key) for key in (*kept, "modelProvider", "cliVersion")} | {
        "threadId": thread.get("id"),
        "status": status.get("type") or "notLoaded",
        "activeFlags": status.get("activeFlags") or [],
        "archived": archived,
        "source": source,
        "gitBranch": (thread.get("gitInfo") or {}).get("branch"),
    }
    return Session.model_validate(fields)


# ---- loaded threads and their turns, for other agents ----


@dataclass(frozen=True)
class LiveHost:
    """Reads loaded threads and their turns. Each method raises `CatalogError` on a failure."""

    transport: str
    opener: Opener
    fallback: Opener | None = None  # reads stored threads while the endpoint is down

    @classmethod
    def stdio(cls, command: Sequence[str], cwd: Path | None) -> Self:
        return cls("stdio-proxy", partial(private_server, _READING, command, cwd, limits=LIMITS))

    @classmethod
    def websocket(cls, endpoint: Endpoint) -> Self:
        private = partial(private_server, _READING, limits=LIMITS)
        opener = partial(_over_websocket, endpoint, _READING)
        return cls("websocket", opener, private if endpoint == Endpoint() else None)

    @asynccontextmanager
    async def _open(self, fallback: Opener | None = None) -> AsyncIterator[Rpc]:
        try:
            async with asyncio.timeout(DEADLINE), AsyncExitStack() as stack:
                try:
                    rpc = await stack.enter_async_context(self.opener())
                except AgentUnavailable:
                    if fallback is None:
                        raise
                    rpc = await stack.enter_async_context(fallback())
                yield rpc
        except Exception:  # a reply can be of any shape, and an error can hold anything
            raise CatalogError("APP_SERVER_UNAVAILABLE") from None

    async def probe(self) -> None:
        async with self._open() as rpc:
            await rpc.call("thread/loaded/list", limit=1)

    async def loaded(self) -> list[Session]:
        found = []
        async with self._open() as rpc:
            listed = await rpc.call("thread/loaded/list", limit=MOST_LOADED)
            for thread_id in listed["data"][:MOST_LOADED]:
                thread = await _thread(rpc, thread_id)
                if thread and not wire.is_hidden(thread):
                    found.append(_session(thread))
        return found

    async def read(self, thread_id: str, with_turns: bool) -> Json | None:
        async with self._open(self.fallback) as rpc:
            if (thread := await _thread(rpc, thread_id)) is None:
                return None
            found = _session(thread).as_json() | {"preview": _text(thread.get("preview"))}
            return found | (await _turns(rpc, thread_id) if with_turns else {})


async def _thread(rpc: Rpc, thread_id: str) -> Json | None:
    with suppress(RpcError):
        return (await rpc.call("thread/read", threadId=thread_id))["thread"]
    return None


async def _turns(rpc: Rpc, thread_id: str) -> Json:
    """Read the latest turns that fit in `ROOM`, and list them oldest first."""
    page: Json = {"data": []}
    with suppress(RpcError):  # as before a thread's first message
        page = await rpc.call(
            "thread/turns/list", threadId=thread_id, limit=MOST_TURNS, itemsView="full"
        )
    turns, room, cut = [], ROOM, bool(page.get("nextCursor"))
    for turn in page["data"][:MOST_TURNS]:
        items, every = [], turn.get("items") or []
        for item in map(_item, reversed(every[-MOST_ITEMS:])):
            if (room := room - len(item.get("text", ""))) < 0:
                break
            items.insert(0, item)
        cut |= len(items) < len(every)
        turns.insert(0, {"id": _text(turn["id"]), "status": _text(turn["status"]), "items": items})
        if room < 0:
            break
    return {"turns": turns, "truncated": cut}


def _item(item: Json) -> Json:
    """Show messages and command lines, but not a tool's output or the model's reasoning."""
    shown = {name: _text(item[name]) for name in ("type", "status", "exitCode") if name in item}
    match item.get("type"):
        case "userMessage":
            shown["text"] = _text("\n".join(part.get("text", "") for part in item["content"]))
        case "agentMessage" | "plan":
            shown["text"] = _text(item.get("text"))
        case "commandExecution":
            shown["text"] = _text(item.get("command"))
    return shown


def _text(value: object) -> str:
    # Redacted before the cut, which could leave too little of a secret to know it by.
    text = safe("" if value is None else str(value)[: 2 * LONGEST_TEXT])
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…"
