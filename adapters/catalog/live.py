"""Reads a Codex endpoint's loaded threads and their turns, on a connection that can only read."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from ...templates.untrusted import safe
from ..agents import AgentUnavailable
from ..agents.codex import wire
from ..agents.codex.endpoint import Endpoint
from ..agents.codex.rpc import Json, Rpc, RpcError
from ..agents.codex.stdio import private_server
from .codex import LIMITS, Opener, over_websocket, session_of
from .records import DEADLINE, CatalogError, Session

MOST_LOADED = 1000
MOST_TURNS = 10
MOST_ITEMS = 40  # of one turn
LONGEST_TEXT = 4000
ROOM = 40_000  # characters, for all turns together
_ALLOWED = frozenset({"thread/loaded/list", "thread/read", "thread/turns/list"})


@dataclass(frozen=True)
class LiveHost:
    """Reads loaded threads and their turns. Each method raises `CatalogError` on a failure."""

    transport: str
    opener: Opener
    fallback: Opener | None = None  # reads stored threads while the endpoint is down

    @classmethod
    def stdio(cls, command: Sequence[str], cwd: Path | None) -> Self:
        return cls("stdio-proxy", partial(private_server, _ALLOWED, command, cwd, limits=LIMITS))

    @classmethod
    def websocket(cls, endpoint: Endpoint) -> Self:
        private = partial(private_server, _ALLOWED, limits=LIMITS)
        opener = partial(over_websocket, endpoint, _ALLOWED)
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
                    found.append(session_of(thread))
        return found

    async def read(self, thread_id: str, with_turns: bool) -> Json | None:
        async with self._open(self.fallback) as rpc:
            if (thread := await _thread(rpc, thread_id)) is None:
                return None
            found = session_of(thread).as_json() | {"preview": _text(thread.get("preview"))}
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
