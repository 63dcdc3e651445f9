"""Follows one Codex thread, and turns its events into observations for the rules."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Delivery, Sight
from ....supervisor.model.observations import Activity, Doing, Observation
from ....supervisor.model.requests import Request, RequestKind
from ....supervisor.model.watch import Watch
from .. import AgentUnavailable, Observer, plans
from ..sanitizing import digest, gist
from . import wire
from .rpc import SHAPE_ERRORS, Json, Rpc, RpcError
from .server_requests import FOR_THE_OWNER, OpenRequests, read_request, script_of
from .wire import checked

log = logging.getLogger(__name__)

Job = Coroutine[None, None, None]

INTERRUPT_LAG = 1  # Codex withdraws a question before it tells that the turn is interrupted
REQUEST_LAG = 3  # a request follows the status that announces it well within this
# Codex sends these to every client, subscribed or not.
_BROADCAST = ("thread/goal/", "thread/name/", "thread/archived", "thread/deleted")


class TurnStream:
    """Translates the notifications of a turn, and remembers what later ones refer back to."""

    def __init__(self) -> None:
        self.open_items: dict[str, Json] = {}
        self.reviewing = False
        self.mode: Json | None = None  # Codex's collaboration mode, while we are subscribed
        self._last: dict[str, Json] = {}  # the last message and plan, which the turn's end may lack
        self._by_the_agent: set[bool] = set()  # whether each item so far was the agent's
        self._background: set[str] = set()  # commands that have outlasted another call

    @property
    def planning(self) -> bool:
        return bool(self.mode and self.mode.get("mode") == "plan")

    def join(self, turn: Json) -> None:
        """Pick up a turn that began before we subscribed."""
        known = wire.items_of(turn)
        self.open_items = {item["id"]: item for item in known if item.get("status") == "inProgress"}
        self._last = wire.answers(known)
        self._by_the_agent = set(map(wire.by_the_agent, known))
        self.reviewing = turn["status"] == "inProgress" and wire.is_review(turn)

    def translate(self, method: str, params: Json) -> list[Observation]:
        match method:
            case "turn/started":
                started = seen.TurnStarted(checked(params["turn"]["id"], str), tentative=True)
                self._last, self._by_the_agent = {}, set()
                self.reviewing |= wire.is_review(params["turn"])
                return [started]
            case "turn/completed":
                return [self._turn_ended(params["turn"])]
            case "item/started":
                return self._item_started(params["item"])
            case "item/completed":
                return self._item_completed(params["threadId"], params["item"])
            case "item/commandExecution/outputDelta":
                return [self._printed(params["itemId"], params["delta"])]
            case "turn/plan/updated":
                return [plans.checklist(params["plan"])]
            case "error" if params.get("willRetry"):
                return [Activity(Doing.RETRYING)]
            case "thread/settings/updated":
                self.mode = params["threadSettings"].get("collaborationMode")
            case "thread/goal/updated":
                status = params["goal"]["status"]
                return [seen.GoalChanged(status == "active", status == "paused")]
            case "thread/goal/cleared":
                return [seen.GoalChanged(False)]
            case "thread/name/updated":
                return [seen.Renamed(checked(params.get("threadName") or "", str) or None)]
            case "thread/tokenUsage/updated":
                counts = (params["tokenUsage"][part]["totalTokens"] for part in ("total", "last"))
                return [seen.TokensUsed(*(checked(count, int) for count in counts))]
        return [Activity(Doing.TALKING)] if method.startswith("item/") else []

    def _turn_ended(self, turn: Json) -> seen.TurnEnded:
        report = wire.turn_report(turn | {"items": [*self._last.values(), *(turn["items"] or [])]})
        review, aside = report.review or self.reviewing, self._by_the_agent == {False}
        self.open_items, self._background, self.reviewing = {}, set(), False
        return seen.TurnEnded(replace(report, review=review, aside=aside, planning=self.planning))

    def _item_started(self, item: Json) -> list[Observation]:
        kind, news = item.get("type"), list[Observation]()
        if wire.by_the_agent(item) and True not in self._by_the_agent:
            news.append(seen.TurnConfirmed())
        self._by_the_agent.add(wire.by_the_agent(item))
        self.reviewing |= kind == "enteredReviewMode"
        if kind in ("commandExecution", "fileChange"):
            self.open_items[item["id"]] = item
        if kind == "commandExecution":
            command = gist(script_of(item.get("command") or ""))
            news.append(Activity(Doing.STARTED_COMMAND, command=command))
        return news

    def _printed(self, item_id: str, text: str) -> Activity:
        item = self.open_items.get(item_id, {})
        if wire.only_looks(item):
            return Activity(Doing.TALKING)
        # While a build in the background goes on printing, the polls beside it are no loop.
        call = wire.call(item, text) if item_id in self._background else None
        return Activity(Doing.PRINTING, call=call)

    def _item_completed(self, thread_id: str, item: Json) -> list[Observation]:
        was_open = self.open_items.pop(item["id"], None) is not None
        self._background = set(self.open_items)
        self._by_the_agent.add(wire.by_the_agent(item))  # we may have joined after its start
        self._last |= wire.answers([item])
        if item.get("type") != "userMessage":
            news: list[Observation] = [wire.finished(item, was_open)]
        elif wire.is_ours(item):
            news = [seen.WriteSettled(item["clientId"], Delivery.DELIVERED)]
        else:
            said = [] if self.reviewing else [item]
            news = [*map(seen.PersonSpoke, wire.person_messages(said)), *wire.prompts(said)]
        return [
            *(seen.RequestClosed(key, answered=True) for key in wire.answered([item])),
            *news,
            *map(seen.RequestOpened, wire.asked(thread_id, [item])),
            *map(seen.Said, wire.said([item])),
            *map(seen.SkillUsed, wire.skills_used([item])),
        ]


@dataclass
class Follower:
    """One thread on one connection. Its events wait while we take a snapshot or unsubscribe."""

    id: str
    rpc: Rpc
    observer: Observer
    spawn: Callable[[Job], asyncio.Task[None]]
    take_snapshot: Callable[[Self, Sight, bool], Awaitable[None]]
    news_since: float  # a turn that ended before this is not paged
    root: str | None = None  # the watched thread that this one is, or works for
    cwd: str = ""
    active: bool = False
    hidden: bool = False
    subscribed: bool = False
    goal_known: bool = False
    has_snapshot: bool = False
    requests: OpenRequests = field(default_factory=OpenRequests)
    stream: TurnStream = field(default_factory=TurnStream)
    backlog: list[Json] = field(default_factory=list)  # the events that wait
    _job: asyncio.Task[None] | None = None
    _unexplained: asyncio.Task[None] | None = None

    @property
    def is_root(self) -> bool:
        return self.root == self.id

    @property
    def watch(self) -> Watch | None:
        """The thread's watch. For a sub-agent, it is that of the thread that it works for."""
        return self.observer.watch(self.root or self.id)

    @property
    def busy(self) -> bool:
        return self.active or self.subscribed or self._job is not None

    @property
    def needs_events(self) -> bool:
        watch = self.watch if self.is_root else None
        # An interrupted thread reads idle before we hear that its requests are withdrawn.
        open_ended = self.active or bool(self.requests.by_key)
        return self.root is not None and (open_ended or bool(watch and watch.expects_events))

    async def call(self, method: str, /, **params: object) -> Json:
        return await self.rpc.call(method, threadId=self.id, **params)

    async def last_turns(self, limit: int) -> list[Json]:
        """The thread's latest turns, newest first."""
        return (await self.call("thread/turns/list", limit=limit, itemsView="full"))["data"]

    # ---- events ----

    def deliver(self, event: Json) -> None:
        if self._job:
            self.backlog.append(event)
        elif not self.hidden:
            try:
                news = self._translate(event)
            except SHAPE_ERRORS:
                log.warning("Codex sent %r in an unknown shape; skipped", event["method"])
            else:
                self.emit(*news)
            self.unsubscribe_if_done()

    def emit(self, *observations: Observation) -> None:
        for observation in observations:
            told = observation if self.is_root else _for_parent(self.id, observation)
            if self.root and told:
                self.observer.observe(self.root, told)

    def _translate(self, event: Json) -> list[Observation]:
        method, params = event["method"], event["params"]
        if method in ("thread/started", "thread/status/changed"):
            return self._status_changed(params)
        if method in ("thread/archived", "thread/deleted"):
            self.subscribed = False
            return [seen.SightChanged(Sight.GONE)]
        if not (self.subscribed or method.startswith(_BROADCAST)) or method in FOR_THE_OWNER:
            return []
        if "id" in event:
            request = read_request(event, self.stream.open_items, self.cwd)
            self.requests.by_key[request.key] = event
            return [seen.RequestOpened(request)]
        news = self.stream.translate(method, params)  # first, since it rejects a wrong shape
        news = self.requests.follow(method, params) + news
        if method == "serverRequest/resolved" and self.requests.gone:
            self.spawn(self._close_unless_interrupted())
        return news

    async def _close_unless_interrupted(self) -> None:
        await asyncio.sleep(INTERRUPT_LAG)
        self.emit(*self.requests.were_answered())

    def _status_changed(self, params: Json) -> list[Observation]:
        status = checked((params.get("status") or params["thread"]["status"])["type"], str)
        self.active = status == "active"
        if status == "notLoaded":
            self.subscribed = False
        if not self.subscribed:
            self._start(self._look(Sight.UNLOADED, baseline=False))
        if self._unexplained:
            self._unexplained.cancel()
        key = digest(self.id, "waits")
        if (params.get("status") or {}).get("activeFlags"):
            self._unexplained = self.spawn(self._page_if_unexplained(key))
        elif (watch := self.watch) and key in watch.requests:
            return [seen.RequestClosed(key)]
        return []

    async def _page_if_unexplained(self, key: str) -> None:
        """Open a request if the thread's status says that it waits, but no request has come."""
        await asyncio.sleep(REQUEST_LAG)
        await self.settled()
        if self.subscribed and self.active and not self.requests.by_key:
            self.emit(seen.RequestOpened(Request(key, RequestKind.OTHER, self.id)))

    # ---- jobs, during which events wait ----

    async def settled(self) -> None:
        while self._job:
            await asyncio.wait([self._job])

    async def look(self, unloaded: Sight = Sight.UNLOADED, *, baseline: bool = False) -> None:
        """Take a snapshot. If the thread is not loaded, its sight is reported as `unloaded`."""
        await self.settled()
        if not self.rpc.ended.is_set():
            self._start(self._look(unloaded, baseline))
            await self.settled()
        if self.rpc.ended.is_set():  # that cancels the job, so what we know may be old
            raise AgentUnavailable("the connection closed")

    async def _look(self, unloaded: Sight, baseline: bool) -> None:
        if not self.subscribed:
            # The snapshot supersedes the other events, and Codex replays the open requests.
            self.backlog = [e for e in self.backlog if e["method"].startswith(_BROADCAST)]
            self.requests = OpenRequests()
        await self.take_snapshot(self, unloaded, baseline)

    def unsubscribe_if_done(self) -> None:
        if self.subscribed and not (self._job or self.needs_events or self.rpc.closed):
            self._start(self.unsubscribe())

    async def unsubscribe(self) -> None:
        self.subscribed = False
        with suppress(RpcError, AgentUnavailable):
            await self.call("thread/unsubscribe")

    def _start(self, job: Job) -> None:
        async def run() -> None:
            try:
                await job
            finally:
                self._job = None
            while self.backlog and not self._job:
                self.deliver(self.backlog.pop(0))
            self.unsubscribe_if_done()

        self._job = self.spawn(run())
        self._job.add_done_callback(lambda _: job.close())  # it may be cancelled before it began


def _for_parent(thread_id: str, observation: Observation) -> Observation | None:
    """A sub-agent's requests and progress count for its parent. Its turns and sight do not."""
    match observation:
        case Activity(doing) if doing is not Doing.STARTED_COMMAND:
            return replace(observation, ends_command=False)
        case seen.TurnEnded() | seen.SightChanged(Sight.GONE):
            return seen.RequestsListed(thread_id)
    passed_on = seen.RequestOpened | seen.RequestClosed | seen.RequestsListed | seen.WriteSettled
    return observation if isinstance(observation, passed_on) else None
