"""Asks Codex how a thread stands, when we have missed its events. The answer may lag them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Sight, TurnStatus
from ..sanitizing import commit_id, gist, table, text
from . import thread_files, wire
from .follower import Follower
from .rpc import CALL_ERRORS, Json, RpcError
from .server_requests import request_key

log = logging.getLogger(__name__)

LOOKS_BACK = 20  # turns
RETRY_UNRESPONSIVE = 30
_SETTLING = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 0)  # pauses while a thread's record catches up
_PROMPT_WAITS = (0.3, 2)
_BEING_MADE = ("is empty", "is not supported yet", "missing source rollout")
_NO_MESSAGE_YET = ("no rollout found", "is not materialized yet", *_BEING_MADE)
_NO_THREAD = ("not loaded", "not found", "no rollout found", "invalid thread id", "is archived")

# Sets a follower's `root` and `cwd` from the thread's record.
Identify = Callable[[Follower, Json], Awaitable[None]]


async def take(identify: Identify, thread: Follower, unloaded: Sight, baseline: bool) -> None:
    try:
        for pause in _SETTLING:
            if await _attempt(identify, thread, unloaded, baseline, last=not pause):
                return
            await asyncio.sleep(pause)
    except CALL_ERRORS as error:
        if thread.rpc.closed:
            return
        if thread.root is None and thread.watch:
            thread.root = thread.id
        if isinstance(error, RpcError) and error.says(*_NO_THREAD):
            thread.emit(seen.SightChanged(Sight.GONE))
        else:
            log.warning("Cannot read thread %s: %r", thread.id, error)
            thread.emit(seen.SightChanged(Sight.UNRESPONSIVE))
            thread.spawn(_look_later(thread))


async def _look_later(thread: Follower) -> None:
    await asyncio.sleep(RETRY_UNRESPONSIVE)
    await thread.look()


async def _attempt(
    identify: Identify, thread: Follower, unloaded: Sight, baseline: bool, last: bool
) -> bool:
    """Return False if the thread's record has yet to catch up."""
    followed = thread.subscribed
    try:
        record = (await thread.call("thread/read"))["thread"]
    except RpcError as error:
        if error.says(*_BEING_MADE) and not last:
            return False
        raise
    await identify(thread, record)
    if thread.root is None:
        return True
    loaded = record["status"]["type"] != "notLoaded"
    thread.active = record["status"]["type"] == "active"
    if thread.is_root and thread.watch is None and thread.active:
        # Make its watch first, so that a person hears of it if one of the next calls hangs.
        first = seen.Snapshot(Sight.LIVE, thread.cwd, record.get("name"), None)
        thread.emit(replace(first, start_commit=_start_commit(record)))
    try:
        # Resuming a thread that is not loaded would take its lock and run its queue.
        record, turns = await _read_turns(thread, record, subscribe=loaded and thread.needs_events)
    except RpcError as error:
        if not error.says(*_NO_MESSAGE_YET) or (thread.active and last):
            raise
        if thread.active:
            return False
        turns = []
    if turns and thread.is_root:
        turns = await _agents_turns(thread, turns)
    if followed and loaded and any(e["method"] == "turn/started" for e in thread.backlog):
        # The backlog tells the same in order. After a snapshot, it would turn time back.
        thread.emit(seen.SightChanged(Sight.LIVE))
        return True
    report = _turn_report(thread, record, turns[0], loaded) if turns else None
    unended = report and report.status in (TurnStatus.RUNNING, TurnStatus.UNFINISHED)
    if loaded and unended and not thread.active and not last:
        return False
    if report:
        if thread.is_root and not (thread.has_snapshot or report.person_messages):
            report = await _with_missed_questions(thread, report)
        thread.stream.join(turns[0])
    await _report(thread, record, turns, report, Sight.LIVE if loaded else unloaded, baseline)
    thread.has_snapshot = True
    if report and thread.is_root and _may_lack_its_prompt(report):
        thread.spawn(_fetch_prompt(thread, report.id))
    if loaded and not thread.is_root and not thread.subscribed:
        await thread.unsubscribe()  # from a sub-agent that ended before we could join it
    return True


async def _read_turns(thread: Follower, record: Json, subscribe: bool) -> tuple[Json, list[Json]]:
    limit = 5 if thread.is_root and thread.watch and thread.watch.pending else 1
    if subscribe:
        # No overrides: on a thread without subscribers they would take effect.
        page = {"limit": limit, "itemsView": "full"}
        resumed = await thread.call("thread/resume", excludeTurns=True, initialTurnsPage=page)
        thread.subscribed, record = True, resumed["thread"]
        thread.stream.mode = resumed.get("collaborationMode")
        thread.active = record["status"]["type"] == "active"
        if turns := resumed.get("initialTurnsPage"):
            return record, turns["data"]
    return record, await thread.last_turns(limit)


async def _agents_turns(thread: Follower, turns: list[Json]) -> list[Json]:
    """Skip the owner's asides, and a review's inner turn, which still shows as running after it."""
    if not (wire.is_inner(turns[0]) or wire.is_aside(turns[0])):
        return turns
    listed = [turn for turn in await thread.last_turns(LOOKS_BACK) if not wire.is_aside(turn)]
    if not listed or wire.is_inner(listed[0]):
        return turns
    if wire.is_inner(turns[0]):
        thread.active = listed[0]["status"] == "inProgress"
    return listed


def _turn_report(thread: Follower, record: Json, turn: Json, loaded: bool) -> seen.TurnReport:
    report = wire.turn_report(turn, thread.id)
    if report.status is TurnStatus.UNFINISHED:
        return replace(report, abandoned=not loaded and thread_files.runs_nowhere(record))
    if report.status is not TurnStatus.COMPLETED:
        return report
    followed = thread.subscribed and loaded
    planning = thread.stream.planning if followed else thread_files.was_planning(record)
    return replace(report, planning=planning)


async def _with_missed_questions(thread: Follower, report: seen.TurnReport) -> seen.TurnReport:
    """Add the questions of earlier turns, which a goal may have run while we were away."""
    watch = thread.watch
    if watch is None or watch.turn is None or watch.turn.id == report.id:
        return report
    turns = await thread.last_turns(LOOKS_BACK)
    items: list[Json] = []
    for turn in turns:
        items = [*turn["items"], *items]
        if turn["id"] == watch.turn.id or wire.turn_report(turn).person_messages:
            break
    whole = wire.turn_report(turns[0] | {"items": items}, thread.id)
    asked = tuple(each for each in whole.asked if each.key not in watch.turn.mid_turn)
    return replace(report, asked=asked, answered=whole.answered)


def _start_commit(record: Json) -> str | None:
    return commit_id(table(record.get("gitInfo")).get("sha"))


def _may_lack_its_prompt(report: seen.TurnReport) -> bool:
    return report.status is TurnStatus.RUNNING and not (report.acted or report.person_messages)


async def _fetch_prompt(thread: Follower, turn_id: str) -> None:
    """Fetch a prompt that we missed by subscribing after its event, but before it was stored."""
    for pause in _PROMPT_WAITS:
        await asyncio.sleep(pause)
        watch = thread.watch
        if not (watch and watch.turn and watch.turn.id == turn_id) or watch.turn.person_messages:
            return
        with suppress(*CALL_ERRORS):
            report = wire.turn_report(turn := (await thread.last_turns(1))[0])
            if report.id == turn_id == watch.turn_id:
                thread.emit(*map(seen.PersonSpoke, report.person_messages))
                thread.emit(*wire.prompts(wire.items_of(turn)))


async def _report(
    thread: Follower,
    record: Json,
    turns: list[Json],
    report: seen.TurnReport | None,
    sight: Sight,
    baseline: bool,
) -> None:
    watch = thread.watch
    if watch and watch.sight is Sight.GONE and sight is not Sight.LIVE and not baseline:
        return
    if watch is None or watch.sight is Sight.FOREIGN:
        last_change = record["updatedAt"] if report and report.abandoned else 0
        baseline |= bool(report and (report.ended_at or last_change) < thread.news_since)
    goal = await _goal(thread) if sight is Sight.LIVE and turns else None
    if watch and goal:
        thread.emit(goal)  # first, or the end of a chained turn would page
    items = wire.items_of(*turns)
    write_ids = frozenset(item["clientId"] for item in items if wire.is_ours(item))
    told = (write_ids, baseline, wire.said(items), wire.skills_used(items), _start_commit(record))
    thread.emit(seen.Snapshot(sight, thread.cwd, record.get("name"), report, *told))
    if not (watch and watch.recent.task) and (preview := text(record.get("preview"))):
        thread.emit(seen.Prompted(gist(preview), first=True))
    if report and not report.review:
        thread.emit(*wire.prompts(wire.items_of(turns[0]))[-1:])
    if goal and not watch:
        thread.emit(goal)
    had_requests = watch and any(each.origin == thread.id for each in watch.requests.values())
    if record["status"].get("activeFlags"):
        await _await_replay(thread)
        if had_requests:
            await thread.call("thread/read")  # a round trip, in which the other requests arrive
    if had_requests:
        replayed = (request_key(event) for event in thread.backlog if "id" in event)
        thread.emit(seen.RequestsListed(thread.id, frozenset([*replayed, *thread.requests.by_key])))


async def _goal(thread: Follower) -> seen.GoalChanged | None:
    """Read the goal once on each connection, since Codex pushes every later change."""
    if thread.goal_known or not thread.is_root:
        return None
    thread.goal_known = True
    with suppress(RpcError):  # goals are switched off
        goal = (await thread.call("thread/goal/get")).get("goal")
        return seen.GoalChanged(bool(goal and goal["status"] == "active"))


async def _await_replay(thread: Follower) -> None:
    """Wait for the first of the open requests, which Codex sends again after a resume."""
    for pause in _SETTLING:
        if any("id" in event for event in thread.backlog):
            return
        await asyncio.sleep(pause)
