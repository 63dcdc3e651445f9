"""Reading a thread afresh, where events are missing. Its record may lag behind them."""

import asyncio
import logging
import os
from contextlib import suppress
from dataclasses import replace

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Sight, TurnStatus
from .. import AgentUnavailable
from . import server_requests, thread_files, wire
from .rpc import Json, RpcError
from .thread import SHAPE_ERRORS, Thread

log = logging.getLogger(__name__)

LOOKS_BACK = 20  # turns
_SETTLING = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 0)  # pauses while a thread's record catches up
_PROMPT_WAITS = (0.3, 2)
_BEING_MADE = ("is empty", "is not supported yet", "missing source rollout")
_NO_MESSAGE_YET = ("no rollout found", "is not materialized yet", *_BEING_MADE)
_NO_SUCH_THREAD = (
    "not loaded",
    "not found",
    "no rollout found",
    "invalid thread id",
    "is archived",
)


class Reader:
    def __init__(self, thread: Thread, news_since: float) -> None:
        self._thread, self._rpc, self._observer = thread, thread.around.rpc, thread.around.observer
        self._news_since = news_since
        self._goal_known = False
        self._first = True  # look on this connection, before which there may have been a gap

    async def read(self, unloaded: Sight, baseline: bool) -> bool:
        """False if the server did not tell, so that it is worth asking again later."""
        thread = self._thread
        try:
            for pause in _SETTLING:
                if await self._try_look(unloaded, baseline, last_try=not pause):
                    return True
                await asyncio.sleep(pause)
        except (RpcError, AgentUnavailable, *SHAPE_ERRORS) as error:
            if self._rpc.closed:
                return True
            if thread.root is None and self._observer.watch(thread.id):
                thread.root = thread.id
            if isinstance(error, RpcError) and error.says(*_NO_SUCH_THREAD):
                thread.emit(seen.SightChanged(Sight.GONE))
                return True
            log.warning("Cannot read thread %s: %r", thread.id, error)
            thread.emit(seen.SightChanged(Sight.UNRESPONSIVE))
            return False
        return True

    async def _try_look(self, unloaded: Sight, baseline: bool, last_try: bool) -> bool:
        thread, followed = self._thread, self._thread.subscribed
        try:
            record = (await self._rpc.call("thread/read", threadId=thread.id))["thread"]
        except RpcError as error:
            if error.says(*_BEING_MADE) and not last_try:
                return False
            raise
        await self._place(record)
        if thread.root is None:
            return True
        loaded = record["status"]["type"] != "notLoaded"
        thread.active = record["status"]["type"] == "active"
        if thread.is_root and self._observer.watch(thread.root) is None and thread.active:
            # Bind it first, so that a person hears of it if the rest of the look hangs.
            thread.emit(seen.Snapshot(Sight.LIVE, thread.cwd, record.get("name"), None))
        try:
            # Resuming a thread that is not loaded would take its lock and run its queue.
            record, turns = await self._turns(record, subscribe=loaded and thread.wanted_live)
        except RpcError as error:
            if not error.says(*_NO_MESSAGE_YET) or (thread.active and last_try):
                raise
            if thread.active:
                return False
            turns = []
        if turns and thread.is_root:
            turns = await self._agents_own(turns)
        if followed and loaded and any(e["method"] == "turn/started" for e in thread.backlog):
            # What waits tells the same in order. After this newer turn, it would turn time back.
            thread.emit(seen.SightChanged(Sight.LIVE))
            return True
        report = self._turn_report(record, turns[0], loaded) if turns else None
        unended = report and report.status in (TurnStatus.RUNNING, TurnStatus.UNFINISHED)
        if loaded and unended and not thread.active and not last_try:
            return False
        if report and thread.is_root and self._first and not report.person_messages:
            report = await self._with_missed_questions(report)
        if turns:
            thread.stream.join(turns[0])
        await self._report(record, turns, report, Sight.LIVE if loaded else unloaded, baseline)
        self._first = False
        if report and self._may_lack_its_prompt(report):
            thread.around.spawn(self._fetch_prompt(report.id))
        if loaded and not thread.is_root and not thread.subscribed:
            await thread.let_go()  # of a sub-agent that ended before we could join it
        return True

    def _turn_report(self, record: Json, turn: Json, loaded: bool) -> seen.TurnReport:
        thread, report = self._thread, wire.turn_report(turn, self._thread.id)
        if report.status is TurnStatus.UNFINISHED:
            return replace(report, abandoned=not loaded and thread_files.runs_nowhere(record))
        if report.status is not TurnStatus.COMPLETED:
            return report
        followed = thread.subscribed and loaded
        planning = thread.stream.planning if followed else thread_files.was_planning(record)
        return replace(report, planning=planning)

    async def _with_missed_questions(self, report: seen.TurnReport) -> seen.TurnReport:
        """In a gap, a goal may have moved on from the turn in which the agent asked."""
        watch = self._observer.watch(self._thread.id)
        if watch is None or watch.turn is None or watch.turn.id == report.id:
            return report
        turns = await self._last_turns(LOOKS_BACK)
        items: list[Json] = []
        for turn in turns:
            items = [*turn["items"], *items]
            if turn["id"] == watch.turn.id or wire.turn_report(turn).person_messages:
                break
        whole = wire.turn_report(turns[0] | {"items": items}, self._thread.id)
        asked = tuple(each for each in whole.asked if each.key not in watch.turn.mid_turn)
        return replace(report, asked=asked, answered=whole.answered)

    def _may_lack_its_prompt(self, report: seen.TurnReport) -> bool:
        just_begun = report.status is TurnStatus.RUNNING and not report.acted
        return just_begun and self._thread.is_root and not report.person_messages

    async def _fetch_prompt(self, turn_id: str) -> None:
        """Codex tells of a prompt before it records it, so a resume in between gets neither."""
        for pause in _PROMPT_WAITS:
            await asyncio.sleep(pause)
            watch = self._observer.watch(self._thread.id)
            if (
                not (watch and watch.turn and watch.turn.id == turn_id)
                or watch.turn.person_messages
            ):
                return
            with suppress(RpcError, AgentUnavailable, *SHAPE_ERRORS):
                report = wire.turn_report((await self._last_turns(1))[0])
                if report.id == turn_id == watch.turn_id:
                    for digest in report.person_messages:
                        self._thread.emit(seen.PersonSpoke(digest))

    async def _agents_own(self, turns: list[Json]) -> list[Json]:
        """Looks past the owner's asides, and past a review's inner turn, which a resume shows as
        running even after the review has ended."""
        if not (wire.is_inner(turns[0]) or wire.is_aside(turns[0])):
            return turns
        listed = [turn for turn in await self._last_turns(LOOKS_BACK) if not wire.is_aside(turn)]
        if not listed or wire.is_inner(listed[0]):
            return turns
        if wire.is_inner(turns[0]):
            self._thread.active = listed[0]["status"] == "inProgress"
        return listed

    async def _last_turns(self, limit: int) -> list[Json]:
        """Newest first."""
        page = await self._rpc.call(
            "thread/turns/list", threadId=self._thread.id, limit=limit, itemsView="full"
        )
        return page["data"]

    async def _place(self, record: Json) -> None:
        thread = self._thread
        thread.hidden = wire.is_hidden(record)
        thread.cwd = os.path.realpath(record["cwd"]) if thread.around.local else record["cwd"]
        if parent_id := record.get("parentThreadId"):
            thread.root = await thread.around.root_of(parent_id)
            # The server subscribes every client to a new sub-agent, watched or not.
            thread.subscribed |= thread.root is None
        else:
            wanted = not thread.hidden and self._observer.wants(thread.id, thread.cwd)
            thread.root = thread.id if wanted else None

    async def _turns(self, record: Json, subscribe: bool) -> tuple[Json, list[Json]]:
        thread = self._thread
        watch = self._observer.watch(thread.id)
        page = {"limit": 5 if watch and watch.pending else 1, "itemsView": "full"}
        if subscribe:
            # No overrides: on a thread without subscribers they would take effect.
            resumed = await self._rpc.call(
                "thread/resume", threadId=thread.id, excludeTurns=True, initialTurnsPage=page
            )
            thread.subscribed, record = True, resumed["thread"]
            thread.stream.mode = resumed.get("collaborationMode")
            thread.active = record["status"]["type"] == "active"
            if turns := resumed.get("initialTurnsPage"):
                return record, turns["data"]
        turns = await self._rpc.call("thread/turns/list", threadId=thread.id, **page)
        return record, turns["data"]

    async def _report(
        self,
        record: Json,
        turns: list[Json],
        report: seen.TurnReport | None,
        sight: Sight,
        baseline: bool,
    ) -> None:
        thread = self._thread
        watch = self._observer.watch(thread.root or "")
        if watch and watch.sight is Sight.GONE and sight is not Sight.LIVE and not baseline:
            return
        if watch is None or watch.sight is Sight.FOREIGN:
            last_change = record["updatedAt"] if report and report.abandoned else 0
            baseline |= bool(report and (report.ended_at or last_change) < self._news_since)
        goal = await self._goal() if sight is Sight.LIVE and turns else None
        if watch and goal:
            thread.emit(goal)  # first, or the end of a chained turn would page
        ids = wire.write_ids(turns)
        items = [item for turn in turns for item in turn.get("items") or []]
        told = (ids, baseline, wire.said(items), wire.skills_used(items))
        thread.emit(seen.Snapshot(sight, thread.cwd, record.get("name"), report, *told))
        if goal and not watch:
            thread.emit(goal)
        if watch and any(request.origin == thread.id for request in watch.requests.values()):
            await self._list_requests(waiting=bool(record["status"].get("activeFlags")))
        elif record["status"].get("activeFlags"):
            await self._await_replay()

    async def _goal(self) -> seen.GoalChanged | None:
        """Asked once a connection: after that, every change is pushed."""
        if self._goal_known or not self._thread.is_root:
            return None
        self._goal_known = True
        try:
            goal = (await self._rpc.call("thread/goal/get", threadId=self._thread.id)).get("goal")
        except RpcError:  # goals are switched off
            return None
        return seen.GoalChanged(bool(goal and goal["status"] == "active"))

    async def _await_replay(self) -> None:
        """The server replays open requests after its reply to a resume, and marks no end."""
        for pause in _SETTLING:
            if any("id" in event for event in self._thread.backlog):
                return
            await asyncio.sleep(pause)

    async def _list_requests(self, waiting: bool) -> None:
        thread = self._thread
        if waiting:
            await self._await_replay()
            await self._rpc.call("thread/read", threadId=thread.id)  # lets the rest arrive
        asked = [event for event in thread.backlog if "id" in event]
        keys = {server_requests.read_request(event, {}, "").key for event in asked}
        thread.emit(seen.RequestsListed(thread.id, frozenset(keys | set(thread.requests.by_key))))
