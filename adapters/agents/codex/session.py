"""One connection to an app-server: it hands each event to its thread, and finds missed threads."""

import asyncio
import math
import os
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any

from ....supervisor.model.enums import Sight
from .. import Observer
from . import snapshots, wire
from .follower import Follower
from .rpc import CALL_ERRORS, SHAPE_ERRORS, Json, Rpc

RECENT = 86400  # how far back a thread of another process is worth listing
MOST_LISTED = 500
AT_ONCE = 16
PAGE = 25
LONG_TURN = 86400
_EVERY_THREAD = wire.EVERY_THREAD | {"limit": PAGE}
_PRIVATE_SOURCES = ("cli", "exec")


class Session:
    def __init__(self, rpc: Rpc, observer: Observer, tasks: asyncio.TaskGroup, local: bool) -> None:
        self.rpc = rpc
        self._observer, self._spawn, self._local = observer, tasks.create_task, local
        self._followers: dict[str, Follower] = {}
        self._listed_at = time.time() - RECENT
        self._slots = asyncio.Semaphore(AT_ONCE)
        # Codex stamps turns in whole seconds. On the very first attach, nothing is news.
        last_attached = observer.last_attached_at()
        self._gap_began: float | None = math.floor(last_attached) if last_attached else math.inf

    def dispatch(self, event: Json) -> None:
        try:
            params = event["params"]
            if event["method"] == "account/rateLimits/updated":
                self._observer.limit_resets(wire.limit_reset(params["rateLimits"]))
                return
            thread_id = params.get("threadId") or params["thread"]["id"]
            heard_at = event.get("emittedAtMs", 0) / 1000
        except SHAPE_ERRORS:
            return  # it is not about a thread
        if isinstance(thread_id, str) and isinstance(event["method"], str):
            follower = self.follower(thread_id, heard_at)
            follower.deliver(event)
            if event["method"] == "thread/closed":
                self._spawn(self._forget(follower))

    # ---- followers ----

    def follower(self, thread_id: str, heard_at: float | None = None) -> Follower:
        if thread_id not in self._followers:
            news_since = self._gap_began or math.floor(heard_at or time.time()) - 1
            take_snapshot = partial(snapshots.take, self._identify)
            self._followers[thread_id] = Follower(
                thread_id, self.rpc, self._observer, self._spawn, take_snapshot, news_since
            )
        return self._followers[thread_id]

    def family(self, root: str) -> list[Follower]:
        """The thread's follower, then those of its sub-agents."""
        sub_agents = [f for f in self._followers.values() if f.root == root and not f.is_root]
        return [self.follower(root), *sub_agents]

    async def _identify(self, thread: Follower, record: Json) -> None:
        thread.hidden = wire.is_hidden(record)
        thread.cwd = os.path.realpath(record["cwd"]) if self._local else record["cwd"]
        if parent_id := record.get("parentThreadId"):
            parent = self.follower(parent_id)
            await parent.settled()
            if parent.root is None:
                await parent.look()
            thread.root = parent.root
            # The server subscribes every client to a new sub-agent, watched or not.
            thread.subscribed |= thread.root is None
        else:
            wanted = not thread.hidden and self._observer.wants(thread.id, thread.cwd)
            thread.root = thread.id if wanted else None

    def unsubscribe_if_done(self, thread_id: str) -> None:
        if follower := self._followers.get(thread_id):
            follower.unsubscribe_if_done()

    async def _forget(self, thread: Follower) -> None:
        await thread.settled()
        watch = self._observer.watch(thread.id)
        if not thread.active and not (watch and watch.expects_events):
            self._followers.pop(thread.id, None)

    def tidy(self) -> None:
        """Drop unused followers. Codex sends no `thread/closed` for a thread it never loaded."""
        self._followers = {f.id: f for f in self._followers.values() if f.busy or f.watch}

    # ---- threads whose events we have missed ----

    async def catch_up(self) -> None:
        thread_ids = {thread_id async for thread_id in self._pages("thread/loaded/list")}
        for watch in self._observer.watches(ended=False):
            resting = watch.sight in (Sight.UNLOADED, Sight.FOREIGN)  # `discover` covers these
            if watch.watched and (watch.pending or not resting):
                thread_ids.add(watch.thread_id)
            thread_ids.update(request.origin for request in watch.requests.values())
        await asyncio.gather(*map(self._look, sorted(thread_ids)))
        await self.discover()
        self._gap_began = None

    async def look_at_unwatched(self) -> None:
        for thread_id in [thread_id async for thread_id in self._pages("thread/loaded/list")]:
            if (follower := self.follower(thread_id)).root is None:
                await follower.look(baseline=True)

    async def discover(self) -> None:
        """Find threads that ran in another process, or ran and unloaded while we were away."""
        since, began = min(self._listed_at, self._gap_began or math.inf) - 2, time.time()
        sights: dict[str, Sight] = {}
        with suppress(*CALL_ERRORS):
            async for record in self._updated_since(since):
                if len(sights) >= MOST_LISTED:
                    break
                if sight := self._unloaded_sight(record):
                    sights[record["id"]] = sight
            self._listed_at = began
        await asyncio.gather(*map(self._look, sights, sights.values()))

    async def _updated_since(self, since: float) -> AsyncIterator[Json]:
        """List the threads in two orders, so that one may come twice.

        The cursors of `updated_at` skip the threads that share a page's last millisecond. Those of
        `recency_at` skip none, but it tells only when the last turn began.
        """
        count = 0
        async for record in self._pages("thread/list", sortKey="updated_at", **_EVERY_THREAD):
            if record["updatedAt"] < since:
                break
            count += 1
            yield record
        if count < PAGE:
            return
        async for record in self._pages("thread/list", sortKey="recency_at", **_EVERY_THREAD):
            if (record["recencyAt"] or 0) < since - LONG_TURN:
                break
            if record["updatedAt"] >= since:
                yield record

    def _unloaded_sight(self, record: Json) -> Sight | None:
        if record["status"]["type"] != "notLoaded" or wire.is_hidden(record):
            return None
        if self._observer.watch(record["id"]):
            return Sight.UNLOADED  # the rules call it foreign if its turn is not the one we saw
        if record.get("source") in _PRIVATE_SOURCES or self._gap_began is None:
            return Sight.FOREIGN
        return Sight.UNLOADED if record["updatedAt"] >= self._gap_began else None

    async def _look(self, thread_id: str, unloaded: Sight = Sight.UNLOADED) -> None:
        async with self._slots:
            await self.follower(thread_id).look(unloaded)

    async def _pages(self, method: str, **params: object) -> AsyncIterator[Any]:
        cursor = None
        while True:
            page = await self.rpc.call(method, cursor=cursor, **params)
            for row in page["data"]:
                yield row
            if not (cursor := page.get("nextCursor")):
                return
