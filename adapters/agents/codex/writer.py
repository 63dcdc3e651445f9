"""The calls that each action makes. None widens a thread's rights, and none is tried twice."""

import asyncio
import logging
from contextlib import suppress

from ....supervisor.model.commands import Write
from ....supervisor.model.enums import Action, Sight
from ....supervisor.model.watch import Watch
from .. import AgentUnavailable, NotDelivered
from . import async_questions, server_requests, thread_files, wire
from .rpc import Json, RpcError
from .session import Session
from .thread import SHAPE_ERRORS, Thread

log = logging.getLogger(__name__)

_TURN_OVER = ("no active turn", "expected active turn id", "thread not found")
_STARTING_PAUSES = (0.1, 0.1, 0.2, 0.5, 1, 3, 10, 30)
_CLEANING_PAUSES = (0.02, 0.1, 0.4, 1.5)


async def send(session: Session, watch: Watch, write: Write, text: str) -> None:
    match write.sent_as:
        case Action.STEER:
            await _steer(session, watch, write, text)
        case Action.CONTINUE:
            await _make_ready(session, watch, write)
            mode = _out_of_plan_mode(session, watch) if write.approves_plan else {}
            await session.rpc.call("turn/start", **_message(watch, write, text), **mode)
        case Action.REVIEW:
            await _make_ready(session, watch, write)
            target = {"type": "custom", "instructions": text}
            await session.rpc.call("review/start", threadId=watch.thread_id, target=target)
        case Action.ANSWER:
            await _answer(session, watch, write)
        case Action.ABORT:
            await _abort(session, watch, write)


def why_refused(error: RpcError) -> str:
    if error.says("active writer"):
        return "other_process"
    if error.says("unknown variant"):
        return "not_offered"
    return "turn_ended" if error.says(*_TURN_OVER) else "host_refused"


def _message(watch: Watch, write: Write, text: str) -> Json:
    if write.answer and write.answer.request.mid_turn:
        text = async_questions.reply(write.answer.request, text)
    parts = [{"type": "text", "text": text}]
    return {"threadId": watch.thread_id, "input": parts, "clientUserMessageId": write.id}


def _out_of_plan_mode(session: Session, watch: Watch) -> Json:
    """Codex takes a mode only with a model and an effort, so the thread's own go back to it."""
    stream = session.follower(watch.thread_id).thread.stream
    if not (stream.mode and stream.planning):
        return {}
    settings = stream.mode["settings"] | {"developer_instructions": None}
    return {"collaborationMode": {"mode": "default", "settings": settings}}


async def _steer(session: Session, watch: Watch, write: Write, text: str) -> None:
    message = _message(watch, write, text)
    try:
        await session.rpc.call("turn/steer", expectedTurnId=write.turn, **message)
    except RpcError as error:
        # A review has two ids, and Codex's refusal of the one that it shows reads like a new turn.
        if error.says("review turn") or session.follower(watch.thread_id).thread.stream.reviewing:
            raise NotDelivered("review") from error
        raise


async def _make_ready(session: Session, watch: Watch, write: Write) -> None:
    """Load the thread if need be, and make sure that nobody else has started a turn."""
    follower = session.follower(watch.thread_id)
    try:
        await follower.look()
        if watch.sight is Sight.UNLOADED and watch.turn_id == write.turn:
            await _load(session, watch.thread_id)
            follower = session.follower(watch.thread_id)
            await follower.look()
    except AgentUnavailable:
        raise NotDelivered("detached") from None
    # On an active thread, `turn/start` would silently become a steer of someone else's turn.
    if follower.thread.active or watch.sight is not Sight.LIVE or watch.turn_id != write.turn:
        raise NotDelivered("other_process" if watch.sight is Sight.FOREIGN else "overtaken")


async def _load(session: Session, thread_id: str) -> None:
    record = (await session.rpc.call("thread/read", threadId=thread_id))["thread"]
    try:
        sandbox = thread_files.own_sandbox(record)
    except SHAPE_ERRORS:
        sandbox = None
    if sandbox is None:
        raise NotDelivered("sandbox_unknown")
    await session.rpc.call("thread/resume", threadId=thread_id, excludeTurns=True, **sandbox)


async def _answer(session: Session, watch: Watch, write: Write) -> None:
    assert write.answer
    request = write.answer.request
    follower = session.follower(request.origin)
    await follower.settled()
    message = follower.thread.requests.answering(request.key, write.id, write.answer.approve)
    if message is None:
        raise NotDelivered("overtaken")
    await session.rpc.answer(message["id"], server_requests.reply(message, write.answer))
    if message["method"] == server_requests.COMMAND and write.answer.approve:
        follower.thread.around.spawn(_see_it_run(follower.thread, write.id))


async def _see_it_run(thread: Thread, write_id: str) -> None:
    """No event tells that an approved command has started, and its end may be hours away."""
    for pause in _STARTING_PAUSES:
        await asyncio.sleep(pause)
        if not thread.requests.in_doubt(write_id):
            return
        with suppress(RpcError, AgentUnavailable, *SHAPE_ERRORS):
            listed = await thread.around.rpc.call(
                "thread/backgroundTerminals/list", threadId=thread.id
            )
            for command in listed["data"]:
                for observation in thread.requests.running(command["itemId"]):
                    thread.emit(observation)


async def _abort(session: Session, watch: Watch, write: Write) -> None:
    rpc, thread_id = session.rpc, watch.thread_id
    if watch.goal_active:  # first, or it would start the next turn
        with suppress(RpcError):
            await rpc.call("thread/goal/set", threadId=thread_id, status="paused")
    for follower in session.family(thread_id):
        if follower.thread.id == thread_id and write.turn:
            await _interrupt(session, thread_id, write.turn)
        elif follower.thread.active:
            await _interrupt(session, follower.thread.id, None)
        try:
            await _end_commands(session, follower.thread.id)
        except RpcError as error:
            if not error.says("not found", "not loaded"):
                raise


async def _end_commands(session: Session, thread_id: str) -> None:
    """An interrupt leaves the running command alive, as a background terminal."""
    for pause in _CLEANING_PAUSES:
        await session.rpc.call("thread/backgroundTerminals/clean", threadId=thread_id)
        await asyncio.sleep(pause)  # Codex answers when it has only queued the cleaning
        left = await session.rpc.call("thread/backgroundTerminals/list", threadId=thread_id)
        if not left["data"]:
            return
    log.warning("A command of thread %s has outlived its abort", thread_id)


async def _interrupt(session: Session, thread_id: str, seen_turn: str | None) -> None:
    """Stop `seen_turn`, or one that a goal or we chained to it, but never a person's new one."""
    if seen_turn and await _stop(session, thread_id, seen_turn):
        return
    page = await session.rpc.call(
        "thread/turns/list", threadId=thread_id, limit=1, itemsView="full"
    )
    for turn in page["data"]:
        if turn["status"] != "inProgress":
            continue
        if seen_turn and wire.turn_report(turn).person_messages:
            raise NotDelivered("overtaken")
        await _stop(session, thread_id, turn["id"])


async def _stop(session: Session, thread_id: str, turn_id: str) -> bool:
    try:
        await session.rpc.call("turn/interrupt", threadId=thread_id, turnId=turn_id)
    except RpcError as error:
        if error.says(*_TURN_OVER):
            return False
        raise
    return True
