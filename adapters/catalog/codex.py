"""A Codex endpoint's stored threads, read on a connection that can do nothing else."""

import asyncio
import time
from collections.abc import AsyncIterator, Container, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Self

from ..agents import AgentUnavailable
from ..agents.codex.endpoint import Endpoint
from ..agents.codex.rpc import Json, Limits, Rpc, RpcError, connect
from ..agents.codex.stdio import private_server
from .kept import KeptConnection, Opener
from .records import DEADLINE, MOST_SESSIONS, CatalogError, Kind, Page, Query, Session, host_id

IDLE = 30
SEARCH_PAGES = 10
SEARCH_TIME = 3
_ALLOWED = frozenset({"thread/list"})
LIMITS = Limits(deadline=DEADLINE, strays=1000, frame=16_000_000)
# Codex's defaults hide `exec` threads and other providers, and skip threads made in one second.
_EVERY_THREAD = {
    "sourceKinds": ["cli", "vscode", "exec", "appServer", "unknown"],
    "modelProviders": [],
    "useStateDbOnly": True,
    "sortKey": "recency_at",  # the cursors of `updated_at` skip threads that share a millisecond
}
# Codex's cursors do not say which way they lead, so ours start with one of these.
_OLDER, _NEWER = "o", "n"


class CodexHost:
    kind: Kind = "gateway"

    def __init__(self, own_id: str, label: str, opener: Opener) -> None:
        self.own_id, self.host_id, self.label = own_id, host_id("gateway", own_id), label
        self._connection = KeptConnection(opener, IDLE)

    @classmethod
    def stdio(
        cls, own_id: str, label: str, command: Sequence[str] = (), cwd: Path | None = None
    ) -> Self:
        """With no command, a private server of the local Codex."""
        return cls(own_id, label, partial(private_server, _ALLOWED, command, cwd, limits=LIMITS))

    @classmethod
    def websocket(cls, own_id: str, label: str, endpoint: Endpoint) -> Self:
        return cls(own_id, label, partial(listening, endpoint))

    async def list(self, query: Query) -> Page:
        try:
            async with asyncio.timeout(DEADLINE), self._connection.use() as rpc:
                return await _page(rpc, query)
        except (AgentUnavailable, RpcError, TimeoutError, ValueError):
            raise CatalogError("APP_SERVER_UNAVAILABLE") from None

    async def close(self) -> None:
        await self._connection.close()


@asynccontextmanager
async def listening(endpoint: Endpoint, allowed: Container[str] = _ALLOWED) -> AsyncIterator[Rpc]:
    async with connect(endpoint, allowed=allowed, limits=LIMITS) as rpc:
        hearing = asyncio.create_task(rpc.listen(lambda event: None))
        try:
            yield rpc
        finally:
            hearing.cancel()


async def _page(rpc: Rpc, query: Query) -> Page:
    given = query.cursor or _OLDER
    newer, cursor = given[0] == _NEWER, given[1:] or None
    found, onward, back = await _collect(rpc, query, cursor, newer)
    if newer:
        found, onward, back = found[::-1], back, onward
    return Page.model_validate(
        {
            "sessions": found,
            "nextCursor": onward and _OLDER + onward,
            "backwardsCursor": back and _NEWER + back,
        }
    )


async def _collect(
    rpc: Rpc, query: Query, cursor: str | None, newer: bool
) -> tuple[list[Session], str | None, str | None]:
    """The search is ours: Codex's also matches prompts, which its cursors would then betray."""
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
    return found[: query.limit], cursor, back


async def _read(rpc: Rpc, archived: bool, cursor: str | None, newer: bool, limit: int) -> Page:
    reply = await rpc.call(
        "thread/list",
        archived=archived,
        cursor=cursor,
        limit=limit,
        sortDirection="asc" if newer else "desc",
        **_EVERY_THREAD,
    )
    threads = _object(reply).get("data")
    if not isinstance(threads, list) or len(threads) > limit:
        raise ValueError("not a page of threads")
    return Page.model_validate(
        {
            "sessions": [session_fields(_object(thread), archived) for thread in threads],
            "nextCursor": reply.get("nextCursor"),
            "backwardsCursor": reply.get("backwardsCursor"),
        }
    )


def _object(value: object) -> Json:
    if not isinstance(value, dict):
        raise ValueError("not an object")
    return value


def session_fields(thread: Json, archived: bool) -> Json:
    status = _object(thread.get("status") or {})
    kept = ("sessionId", "name", "cwd", "createdAt", "updatedAt", "recencyAt")
    return {key: thread.get(key) for key in (*kept, "modelProvider", "cliVersion")} | {
        "threadId": thread.get("id"),
        "status": status.get("type") or "notLoaded",
        "activeFlags": status.get("activeFlags") or [],
        "archived": archived,
        "source": _source(thread.get("source")),
        "gitBranch": _object(thread.get("gitInfo") or {}).get("branch"),
    }


def _source(source: object) -> object:
    """Of an object only the kind: a sub-agent's holds its path, its role and free text."""
    if isinstance(source, dict):
        return next((kind for kind in ("subAgent", "custom") if kind in source), "unknown")
    return source
