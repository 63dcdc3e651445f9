"""Following one thread: a look where events are missing, and events in order where they are not."""

from __future__ import annotations

import asyncio
import logging
import os
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass

from ....supervisor import observations as seen
from ....supervisor.vocabulary import Sight, TurnStatus
from .. import HostUnavailable, Observer
from . import server_requests, sub_agents, wire
from .open_requests import OpenRequests
from .rpc import Json, Rpc, RpcError

log = logging.getLogger(__name__)

SHAPE_ERRORS = (KeyError, TypeError, AttributeError, IndexError)
RETRY_UNRESPONSIVE = 30
_SETTLING = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 0)  # pauses while a thread's record catches up
_PROMPT_WAITS = (0.3, 2)
_BEING_MADE = "is not supported yet"
_NO_MESSAGE_YET = ("no rollout found", "is not materialized yet", "is empty", _BEING_MADE)
_NO_SUCH_THREAD = ("not loaded", "not found", "no rollout found", "invalid thread id")
_BROADCAST = ("thread/goal/", "thread/name/", "thread/archived", "thread/deleted")


@dataclass(frozen=True)
class Surroundings:
    """What the followers on one connection share."""

    rpc: Rpc
    observer: Observer
    local: bool
    follower: Callable[[str], Follower]
    spawn: Callable[[Coroutine[None, None, None]], asyncio.Task[None]]


class Follower:
    def __init__(self, thread_id: str, around: Surroundings, news_since: float) -> None:
        self.thread_id = thread_id
        self.root: str | None = None  # the watched thread that this one is, or works for
        self.active = False
        self.requests = OpenRequests()
        self._around, self._rpc, self._observer = around, around.rpc, around.observer
        self._news_since = news_since
        self._stream = wire.TurnStream()
        self._cwd = ""
        self._hidden = self._subscribed = self._goal_known = False
        self._backlog: deque[Json] = deque()
        self._job: asyncio.Task[None] | None = None

    @property
    def reviewing(self) -> bool:
        return self._stream.reviewing

    @property
    def busy(self) -> bool:
        return self.active or self._subscribed or self._job is not None

    def deliver(self, event: Json) -> None:
        if self._job:
            self._backlog.append(event)
        elif not self._hidden:
            self._handle(event)

    async def settled(self) -> None:
        while self._job:
            await asyncio.wait([self._job])

    async def look(self, sight: Sight = Sight.UNLOADED, *, baseline: bool = False) -> None:
        """Read the thread afresh. `sight` says what it means if the server has not loaded it."""
        await self.settled()
        self._start(self._look(sight, baseline))
        await self.settled()

    # ---- events ----

    def _handle(self, event: Json) -> None:
        method, params = event["method"], event["params"]
        if method in ("thread/started", "thread/status/changed"):
            if (status := wire.pushed_status(params)) is None:
                log.warning("Codex sent %r in an unknown shape; skipped", method)
                return
            self.active = status == "active"
            if status == "notLoaded":
                self._subscribed = False
            if not self._subscribed:
                self._start(self._look(Sight.UNLOADED, baseline=False))
        elif method in ("thread/archived", "thread/deleted"):
            self._subscribed = False
            self._emit(seen.SightChanged(Sight.GONE))
        elif self._subscribed or method.startswith(_BROADCAST):
            for observation in self._translate(event):
                self._emit(observation)
        self.let_go_if_done()

    def _translate(self, event: Json) -> list[seen.Observation]:
        method, params = event["method"], event["params"]
        try:
            if "id" not in event:
                news = self._stream.translate(method, params)  # first: it rejects a wrong shape
                return self.requests.follow(method, params) + news
            if method in server_requests.FOR_THE_OWNER:
                return []
            request = server_requests.read_request(event, self._stream.open_items, self._cwd)
        except SHAPE_ERRORS:
            log.warning("Codex sent %r in an unknown shape; skipped", method)
            return []
        self.requests.by_key[request.key] = event
        return [seen.RequestOpened(request)]

    def _emit(self, observation: seen.Observation) -> None:
        own = self.root == self.thread_id
        told = observation if own else sub_agents.for_parent(self.thread_id, observation)
        if self.root and told:
            self._observer.observe(self.root, told)

    # ---- jobs, during which events wait ----

    def _start(self, job: Coroutine[None, None, None]) -> None:
        async def run() -> None:
            try:
                await job
            finally:
                self._job = None
            while self._backlog and not self._job:
                self.deliver(self._backlog.popleft())
            self.let_go_if_done()

        self._job = self._around.spawn(run())
        self._job.add_done_callback(lambda _: job.close())  # it may be cancelled before it began

    def _wanted_live(self) -> bool:
        watch = self._observer.watch(self.thread_id) if self.root == self.thread_id else None
        # An interrupted thread reads idle before we hear that its requests are withdrawn.
        open_ended = self.active or bool(self.requests.by_key)
        return self.root is not None and (open_ended or bool(watch and watch.expects_events))

    def let_go_if_done(self) -> None:
        if self._subscribed and not self._job and not self._wanted_live() and not self._rpc.closed:
            self._start(self._let_go())

    async def _let_go(self) -> None:
        self._subscribed = False
        with suppress(RpcError, HostUnavailable):
            await self._rpc.call("thread/unsubscribe", threadId=self.thread_id)

    async def _look(self, unloaded: Sight, baseline: bool) -> None:
        if not self._subscribed:
            # The look supersedes these, and open requests are replayed after it.
            self._backlog = deque(e for e in self._backlog if e["method"].startswith(_BROADCAST))
            self.requests = OpenRequests()
        try:
            for pause in _SETTLING:
                if await self._try_look(unloaded, baseline, last_try=not pause):
                    return
                await asyncio.sleep(pause)
        except (RpcError, HostUnavailable, *SHAPE_ERRORS) as error:
            if self._rpc.closed:
                return
            if self.root is None and self._observer.watch(self.thread_id):
                self.root = self.thread_id
            if isinstance(error, RpcError) and error.says(*_NO_SUCH_THREAD):
                self._emit(seen.SightChanged(Sight.GONE))
                return
            log.warning("Cannot read thread %s: %r", self.thread_id, error)
            self._emit(seen.SightChanged(Sight.UNRESPONSIVE))
            self._around.spawn(self._look_later())

    async def _look_later(self) -> None:
        await asyncio.sleep(RETRY_UNRESPONSIVE)
        await self.look()

    async def _try_look(self, unloaded: Sight, baseline: bool, last_try: bool) -> bool:
        try:
            thread = (await self._rpc.call("thread/read", threadId=self.thread_id))["thread"]
        except RpcError as error:
            if (
                error.says("is empty", _BEING_MADE) and not last_try
            ):  # its file is being made just now
                return False
            raise
        await self._place(thread)
        if self.root is None:
            return True
        loaded = thread["status"]["type"] != "notLoaded"
        self.active = thread["status"]["type"] == "active"
        if self.root == self.thread_id and self._observer.watch(self.root) is None and self.active:
            # Bind it first, so that a person hears of it if the rest of the look hangs.
            self._emit(seen.Snapshot(Sight.LIVE, self._cwd, thread.get("name"), None))
        try:
            # Resuming a thread that is not loaded would take its lock and run its queue.
            thread, turns = await self._turns(thread, subscribe=loaded and self._wanted_live())
        except RpcError as error:
            if not error.says(*_NO_MESSAGE_YET) or (self.active and last_try):
                raise
            if self.active:
                return False
            turns = []
        if turns and self.root == self.thread_id:
            turns = await self._agents_own(turns)
        report = wire.turn_report(turns[0]) if turns else None
        unended = report and report.status in (TurnStatus.RUNNING, TurnStatus.UNFINISHED)
        if loaded and unended and not self.active and not last_try:
            return False
        if turns:
            self._stream.join(turns[0])
        await self._report(thread, turns, report, Sight.LIVE if loaded else unloaded, baseline)
        if report and self._may_lack_its_prompt(report):
            self._around.spawn(self._fetch_prompt(report.id))
        if loaded and self.root != self.thread_id and not self._subscribed:
            await self._let_go()  # of a sub-agent that ended before we could join it
        return True

    def _may_lack_its_prompt(self, report: seen.TurnReport) -> bool:
        just_begun = report.status is TurnStatus.RUNNING and not report.acted
        return just_begun and self.root == self.thread_id and not report.person_messages

    async def _fetch_prompt(self, turn_id: str) -> None:
        """Codex tells of a prompt before it records it, so a resume in between gets neither."""
        for pause in _PROMPT_WAITS:
            await asyncio.sleep(pause)
            watch = self._observer.watch(self.thread_id)
            if (
                not (watch and watch.turn and watch.turn.id == turn_id)
                or watch.turn.person_messages
            ):
                return
            with suppress(RpcError, HostUnavailable, *SHAPE_ERRORS):
                page = await self._rpc.call(
                    "thread/turns/list", threadId=self.thread_id, limit=1, itemsView="full"
                )
                report = wire.turn_report(page["data"][0])
                if report.id == turn_id == watch.turn_id:
                    for digest in report.person_messages:
                        self._emit(seen.PersonSpoke(digest))

    async def _agents_own(self, turns: list[Json]) -> list[Json]:
        """Looks past the owner's asides, and past a review's inner turn, which a resume shows as
        running even after the review has ended."""
        if not (wire.is_inner(turns[0]) or wire.is_aside(turns[0])):
            return turns
        page = await self._rpc.call(
            "thread/turns/list", threadId=self.thread_id, limit=20, itemsView="full"
        )
        listed = [turn for turn in page["data"] if not wire.is_aside(turn)]
        if not listed or wire.is_inner(listed[0]):
            return turns
        if wire.is_inner(turns[0]):
            self.active = listed[0]["status"] == "inProgress"
        return listed

    async def _place(self, thread: Json) -> None:
        self._hidden = wire.is_hidden(thread)
        self._cwd = os.path.realpath(thread["cwd"]) if self._around.local else thread["cwd"]
        if parent_id := thread.get("parentThreadId"):
            parent = self._around.follower(parent_id)
            await parent.settled()
            if parent.root is None:
                await parent.look()
            self.root = parent.root
            # The server subscribes every client to a new sub-agent, watched or not.
            self._subscribed |= self.root is None
        else:
            wanted = not self._hidden and self._observer.wants(self.thread_id, self._cwd)
            self.root = self.thread_id if wanted else None

    async def _turns(self, thread: Json, subscribe: bool) -> tuple[Json, list[Json]]:
        watch = self._observer.watch(self.thread_id)
        page = {"limit": 5 if watch and watch.pending else 1, "itemsView": "full"}
        if subscribe:
            # No overrides: on a thread without subscribers they would take effect.
            resumed = await self._rpc.call(
                "thread/resume", threadId=self.thread_id, excludeTurns=True, initialTurnsPage=page
            )
            self._subscribed, thread = True, resumed["thread"]
            self.active = thread["status"]["type"] == "active"
            if turns := resumed.get("initialTurnsPage"):
                return thread, turns["data"]
        turns = await self._rpc.call("thread/turns/list", threadId=self.thread_id, **page)
        return thread, turns["data"]

    async def _report(
        self,
        thread: Json,
        turns: list[Json],
        report: seen.TurnReport | None,
        sight: Sight,
        baseline: bool,
    ) -> None:
        watch = self._observer.watch(self.root or "")
        if watch and watch.sight is Sight.GONE and sight is not Sight.LIVE and not baseline:
            return
        if watch is None or watch.sight is Sight.FOREIGN:
            baseline |= bool(report and (report.ended_at or 0) < self._news_since)
        goal = await self._goal() if sight is Sight.LIVE and turns else None
        if watch and goal:
            self._emit(goal)  # first, or the end of a chained turn would page
        ids = wire.write_ids(turns)
        items = [item for turn in turns for item in turn.get("items") or []]
        told = (ids, baseline, wire.said(items), wire.skills_used(items))
        self._emit(seen.Snapshot(sight, self._cwd, thread.get("name"), report, *told))
        if goal and not watch:
            self._emit(goal)
        if watch and any(request.origin == self.thread_id for request in watch.requests.values()):
            await self._list_requests(waiting=bool(thread["status"].get("activeFlags")))
        elif thread["status"].get("activeFlags"):
            await self._await_replay()

    async def _goal(self) -> seen.GoalChanged | None:
        """Asked once a connection: after that, every change is pushed."""
        if self._goal_known or self.root != self.thread_id:
            return None
        self._goal_known = True
        try:
            goal = (await self._rpc.call("thread/goal/get", threadId=self.thread_id)).get("goal")
        except RpcError:  # goals are switched off
            return None
        return seen.GoalChanged(bool(goal and goal["status"] == "active"))

    async def _await_replay(self) -> None:
        """The server replays open requests after its reply to a resume, and marks no end."""
        for pause in _SETTLING:
            if any("id" in event for event in self._backlog):
                return
            await asyncio.sleep(pause)

    async def _list_requests(self, waiting: bool) -> None:
        if waiting:
            await self._await_replay()
            await self._rpc.call("thread/read", threadId=self.thread_id)  # lets the rest arrive
        asked = [event for event in self._backlog if "id" in event]
        keys = {server_requests.read_request(event, {}, "").key for event in asked}
        self._emit(seen.RequestsListed(self.thread_id, frozenset(keys | set(self.requests.by_key))))
