"""One connection to an app-server: its followers, and catching up when it opens."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from ....supervisor.model.enums import Sight
from .. import AgentUnavailable, Observer
from . import wire
from .follower import Follower
from .rpc import Json, Rpc, RpcError
from .thread import SHAPE_ERRORS, Surroundings, Thread

RECENT = 86400  # how far back a thread of another process is worth listing
MOST_LISTED = 500
AT_ONCE = 16
PAGE = 25
LONG_TURN = 86400
# The defaults leave out `exec` threads, other providers, and threads made in quick succession.
_EVERY_THREAD = {
    "limit": PAGE,
    "sourceKinds": ["cli", "vscode", "exec", "appServer"],
    "modelProviders": [],
    "useStateDbOnly": True,
}
_PRIVATE_SOURCES = ("cli", "exec")


class Session:
    def __init__(self, rpc: Rpc, observer: Observer, tasks: asyncio.TaskGroup, local: bool) -> None:
        self.rpc = rpc
        self._observer = observer
        self._around = Surroundings(rpc, observer, local, self._root_of, tasks.create_task)
        self._followers: dict[str, Follower] = {}
        self._listed_at = time.time() - RECENT
        self._slots = asyncio.Semaphore(AT_ONCE)
        # Codex stamps turns in whole seconds. A first attach finds nothing to be news.
        last_attached = observer.last_attached_at()
        self._gap_began: float | None = math.floor(last_attached) if last_attached else math.inf

    def follower(self, thread_id: str, heard_at: float | None = None) -> Follower:
        if thread_id not in self._followers:
            news_since = self._gap_began or math.floor(heard_at or time.time()) - 1
            self._followers[thread_id] = Follower(Thread(thread_id, self._around), news_since)
        return self._followers[thread_id]

    def family(self, root: str) -> list[Follower]:
        """The thread's follower, then those of its sub-agents."""
        theirs = (f for f in self._followers.values() if f.thread.root == root)
        return [self.follower(root), *(f for f in theirs if not f.thread.is_root)]

    async def _root_of(self, thread_id: str) -> str | None:
        follower = self.follower(thread_id)
        await follower.settled()
        if follower.thread.root is None:
            await follower.look()
        return follower.thread.root

    def dispatch(self, event: Json) -> None:
        try:
            params = event["params"]
            if event["method"] == "account/rateLimits/updated":
                self._observer.limit_resets(wire.limit_reset(params["rateLimits"]))
                return
            thread_id = params.get("threadId") or params["thread"]["id"]
            heard_at = event.get("emittedAtMs", 0) / 1000
        except SHAPE_ERRORS:
            return  # not about a thread
        if not (isinstance(thread_id, str) and isinstance(event["method"], str)):
            return
        follower = self.follower(thread_id, heard_at)
        follower.deliver(event)
        if event["method"] == "thread/closed":
            self._around.spawn(self._forget(follower))

    async def catch_up(self) -> None:
        thread_ids = {thread_id async for thread_id in self._pages("thread/loaded/list")}
        for watch in self._observer.watches():
            resting = watch.sight in (Sight.UNLOADED, Sight.FOREIGN)  # `discover` covers these
            if watch.watched and (watch.pending or not resting):
                thread_ids.add(watch.thread_id)
            thread_ids.update(request.origin for request in watch.requests.values())
        await asyncio.gather(*(self._look(thread_id) for thread_id in sorted(thread_ids)))
        await self.discover()
        self._gap_began = None

    async def look_at_strangers(self) -> None:
        for thread_id in [thread_id async for thread_id in self._pages("thread/loaded/list")]:
            if (follower := self.follower(thread_id)).thread.root is None:
                await follower.look(baseline=True)

    async def discover(self) -> None:
        """Find threads that ran in another process, or ran and unloaded while we were away."""
        since, began = min(self._listed_at, self._gap_began or math.inf) - 2, time.time()
        looks: dict[str, Sight] = {}
        with suppress(RpcError, AgentUnavailable, *SHAPE_ERRORS):
            async for thread in self._updated_since(since):
                if len(looks) >= MOST_LISTED:
                    break
                if sight := self._unloaded_sight(thread):
                    looks[thread["id"]] = sight
            self._listed_at = began
        await asyncio.gather(*(self._look(*look) for look in looks.items()))

    async def _updated_since(self, since: float) -> AsyncIterator[Json]:
        """May name a thread twice.

        The cursors of `updated_at` skip the threads that share a page's last millisecond. Those of
        `recency_at` skip none, but it tells only when the last turn began.
        """
        count = 0
        async for thread in self._pages("thread/list", sortKey="updated_at", **_EVERY_THREAD):
            if thread["updatedAt"] < since:
                break
            count += 1
            yield thread
        if count < PAGE:
            return
        async for thread in self._pages("thread/list", sortKey="recency_at", **_EVERY_THREAD):
            if (thread["recencyAt"] or 0) < since - LONG_TURN:
                break
            if thread["updatedAt"] >= since:
                yield thread

    def _unloaded_sight(self, thread: Json) -> Sight | None:
        if thread["status"]["type"] != "notLoaded" or wire.is_hidden(thread):
            return None
        if self._observer.watch(thread["id"]):
            return Sight.UNLOADED  # the rules call it foreign if its turn is not the one we saw
        if thread.get("source") in _PRIVATE_SOURCES or self._gap_began is None:
            return Sight.FOREIGN
        return Sight.UNLOADED if thread["updatedAt"] >= self._gap_began else None

    async def _look(self, thread_id: str, sight: Sight = Sight.UNLOADED) -> None:
        async with self._slots:
            await self.follower(thread_id).look(sight)

    async def _forget(self, follower: Follower) -> None:
        await follower.settled()
        watch = self._observer.watch(follower.thread.id)
        if not follower.thread.active and not (watch and watch.expects_events):
            self._followers.pop(follower.thread.id, None)

    def tidy(self) -> None:
        """No `thread/closed` comes for a thread that this server never loaded."""
        self._followers = {
            thread_id: follower
            for thread_id, follower in self._followers.items()
            if follower.busy or self._observer.watch(follower.thread.root or thread_id)
        }

    async def _pages(self, method: str, **params: object) -> AsyncIterator[Any]:
        cursor = None
        while True:
            page = await self.rpc.call(method, cursor=cursor, **params)
            for row in page["data"]:
                yield row
            if not (cursor := page.get("nextCursor")):
                return
