"""Stays attached to one Codex app-server, which it never starts, and sends writes to its threads.

No write widens a thread's rights, and none is tried twice.
"""

import asyncio
import logging
import time
from contextlib import suppress

from ....supervisor.model.commands import Skill, Write
from ....supervisor.model.enums import Action, Capability, Delivery, Sight
from ....supervisor.model.watch import Watch
from ....supervisor.writing.gates import NEEDS
from ...problems import Problem
from ...waiting import Backoff
from .. import Agent, AgentUnavailable, NotDelivered, Observer, asking
from . import server_requests, thread_files, wire
from .endpoint import Endpoint
from .follower import Follower
from .rpc import CALL_ERRORS, SHAPE_ERRORS, Json, RpcError, TokenRefused, connect
from .session import Session

log = logging.getLogger(__name__)

CAPABILITIES = frozenset(Capability)
_TURN_OVER = ("no active turn", "expected active turn id", "thread not found")
_STARTING_PAUSES = (0.1, 0.1, 0.2, 0.5, 1, 3, 10, 30)
_CLEANING_PAUSES = (0.02, 0.1, 0.4, 1.5)


def link_problem(endpoint: Endpoint, error: BaseException | None) -> Problem:
    if isinstance(error, TokenRefused):
        return Problem("codex_token", str(endpoint))
    return Problem("codex_down" if endpoint == Endpoint() else "endpoint_down", str(endpoint))


class CodexAgent(Agent):
    def __init__(self, endpoint: Endpoint, observer: Observer) -> None:
        self._endpoint, self._observer = endpoint, observer
        self._session: Session | None = None
        self._capabilities = CAPABILITIES
        self._backoff = Backoff(longest=2)

    async def run(self) -> None:
        while True:
            error = None
            try:
                await self._attach()
            except* AgentUnavailable as errors:
                error = errors.exceptions[0]
            except* Exception:
                # Reconnecting rereads every thread, so nothing that went unrecorded is lost.
                log.exception("Following Codex failed; reconnecting")
            self._session = None
            self._observer.detached(link_problem(self._endpoint, error))
            await asyncio.sleep(self._backoff.next())

    async def _attach(self) -> None:
        async with connect(self._endpoint) as rpc, asyncio.TaskGroup() as tasks:
            session = Session(rpc, self._observer, tasks, local=self._endpoint.socket is not None)
            self._offer(CAPABILITIES)
            tasks.create_task(self._catch_up(session))
            try:
                await rpc.listen(session.dispatch)
            finally:
                self._session = None
            raise AgentUnavailable("the connection closed")

    async def _catch_up(self, session: Session) -> None:
        began_at = time.time()
        await session.catch_up()
        if not session.rpc.closed:
            self._session = session
            self._backoff.reset()
            self._observer.caught_up(began_at)

    def _offer(self, capabilities: frozenset[Capability]) -> None:
        self._capabilities = capabilities
        self._observer.offers(capabilities)

    def _attached(self) -> Session:
        if self._session is None:
            raise AgentUnavailable("not attached")
        return self._session

    async def send(self, watch: Watch, write: Write, text: str) -> Delivery:
        if (session := self._session) is None:
            raise NotDelivered("detached")
        try:
            match write.sent_as:
                case Action.STEER:
                    await _steer(session, watch, write, text)
                case Action.CONTINUE:
                    thread = await _make_ready(session, watch, write)
                    mode = _out_of_plan_mode(thread) if write.approves_plan else {}
                    await session.rpc.call("turn/start", **_message(watch, write, text), **mode)
                case Action.REVIEW:
                    await _make_ready(session, watch, write)
                    target = {"type": "custom", "instructions": text}
                    await session.rpc.call("review/start", threadId=watch.thread_id, target=target)
                case Action.ANSWER:
                    await _answer(session, write)
                    if text:
                        await _say_why(session, watch, write, text)
                case Action.ABORT:
                    await _abort(session, watch, write)
        except RpcError as error:
            raise NotDelivered(self._why_refused(write, error)) from error
        proven_by_reply = write.sent_as in (Action.ABORT, Action.REVIEW)
        return Delivery.DELIVERED if proven_by_reply else Delivery.ACCEPTED

    def _why_refused(self, write: Write, error: RpcError) -> str:
        if error.says("active writer"):
            return "other_process"
        if error.says("unknown variant"):
            self._offer(self._capabilities - {NEEDS[write.sent_as]})
            return "not_offered"
        return "turn_ended" if error.says(*_TURN_OVER) else "host_refused"

    async def start_thread(self, cwd: str, repository: str) -> str:
        """Passes no sandbox, since that could widen the user's."""
        session = self._attached()
        try:
            config = (await session.rpc.call("config/read", cwd=cwd))["config"]
            started = await session.rpc.call(
                "thread/start", cwd=cwd, **_trust_for_one_thread(config, cwd, repository)
            )
            thread_id = started["thread"]["id"]
        except RpcError as error:
            raise NotDelivered(str(error)) from error
        session.follower(thread_id).subscribed = True  # as Codex has done for us
        return thread_id

    async def look(self, thread_id: str) -> None:
        for follower in self._attached().family(thread_id):
            await follower.look(baseline=True)

    async def look_at_unwatched(self) -> None:
        with suppress(RpcError):
            await self._attached().look_at_unwatched()

    def moved(self, watch: Watch) -> None:
        if self._session:
            self._session.unsubscribe_if_done(watch.thread_id)

    def tidy(self) -> None:
        if self._session:
            self._session.tidy()

    async def has_thread(self, thread_id: str) -> bool:
        with suppress(RpcError):
            await self._attached().rpc.call("thread/read", threadId=thread_id)
            return True
        return False

    async def discover(self) -> None:
        await self._attached().discover()

    async def skills(self, cwd: str) -> list[Skill]:
        try:
            listed = await self._attached().rpc.call("skills/list", cwds=[cwd], forceReload=True)
        except RpcError as error:
            raise AgentUnavailable(str(error)) from error
        return [
            Skill(skill["name"], skill["path"], skill.get("description") or "")
            for folder in listed["data"]
            for skill in folder["skills"]
            if skill.get("enabled")
        ]


# ---- steering, and starting a turn ----


def _message(watch: Watch, write: Write, text: str) -> Json:
    if write.answer and write.answer.request.mid_turn:
        text = asking.mid_turn_reply(write.answer.request, text)
    parts = [{"type": "text", "text": text}]
    return {"threadId": watch.thread_id, "input": parts, "clientUserMessageId": write.id}


async def _steer(session: Session, watch: Watch, write: Write, text: str) -> None:
    message = _message(watch, write, text)
    try:
        await session.rpc.call("turn/steer", expectedTurnId=write.turn, **message)
    except RpcError as error:
        # A review has two ids, and Codex's refusal of the one that it shows reads like a new turn.
        if error.says("review turn") or session.follower(watch.thread_id).stream.reviewing:
            raise NotDelivered("review") from error
        raise


async def _make_ready(session: Session, watch: Watch, write: Write) -> Follower:
    """Load the thread if need be, and make sure that nobody else has started a turn."""
    thread = session.follower(watch.thread_id)
    try:
        await thread.look()
        if watch.sight is Sight.UNLOADED and watch.turn_id == write.turn:
            await _load(thread)
            thread = session.follower(watch.thread_id)  # the session may have dropped the first
            await thread.look()
    except AgentUnavailable:
        raise NotDelivered("detached") from None
    # On an active thread, `turn/start` would silently become a steer of someone else's turn.
    if thread.active or watch.sight is not Sight.LIVE or watch.turn_id != write.turn:
        raise NotDelivered("other_process" if watch.sight is Sight.FOREIGN else "overtaken")
    return thread


async def _load(thread: Follower) -> None:
    record = (await thread.call("thread/read"))["thread"]
    sandbox = None
    with suppress(*SHAPE_ERRORS):
        sandbox = thread_files.own_sandbox(record)
    if sandbox is None:
        raise NotDelivered("sandbox_unknown")
    await thread.call("thread/resume", excludeTurns=True, **sandbox)


def _out_of_plan_mode(thread: Follower) -> Json:
    """The parameters that leave plan mode. Codex wants the model and the effort with them."""
    if not (thread.stream.mode and thread.stream.planning):
        return {}
    settings = thread.stream.mode["settings"] | {"developer_instructions": None}
    return {"collaborationMode": {"mode": "default", "settings": settings}}


# ---- answering a request ----


async def _answer(session: Session, write: Write) -> None:
    assert write.answer
    request = write.answer.request
    thread = session.follower(request.origin)
    await thread.settled()
    message = thread.requests.claim(request.key, write.id, write.answer.approve)
    if message is None:
        raise NotDelivered("overtaken")
    await session.rpc.answer(message["id"], server_requests.reply(message, write.answer))
    if message["method"] == server_requests.COMMAND and write.answer.approve:
        thread.spawn(_poll_until_running(thread, write.id))


async def _say_why(session: Session, watch: Watch, write: Write, text: str) -> None:
    """Codex's denial has no room for a reason, so that follows as a steer."""
    try:
        await _steer(session, watch, write, text)
    except RpcError:
        raise NotDelivered("only_denied") from None


async def _poll_until_running(thread: Follower, write_id: str) -> None:
    """Prove that our approval won. No event marks a command's start, and it may run for hours."""
    for pause in _STARTING_PAUSES:
        await asyncio.sleep(pause)
        if write_id not in thread.requests.unproven:
            return
        with suppress(*CALL_ERRORS):
            for command in (await thread.call("thread/backgroundTerminals/list"))["data"]:
                thread.emit(*thread.requests.running(command["itemId"]))


# ---- aborting ----


async def _abort(session: Session, watch: Watch, write: Write) -> None:
    if watch.goal_active:  # pause it first, or it would start the next turn
        with suppress(RpcError):
            await session.rpc.call("thread/goal/set", threadId=watch.thread_id, status="paused")
    for thread in session.family(watch.thread_id):
        seen_turn = write.turn if thread.id == watch.thread_id else None
        if seen_turn or thread.active:
            await _interrupt(thread, seen_turn)
        try:
            await _end_commands(thread)
        except RpcError as error:
            if not error.says("not found", "not loaded"):
                raise


async def _interrupt(thread: Follower, seen_turn: str | None) -> None:
    """Stop `seen_turn`, or one that a goal or we chained to it, but never a person's new one."""
    if seen_turn and await _stop(thread, seen_turn):
        return
    for turn in await thread.last_turns(1):
        if turn["status"] == "inProgress":
            if seen_turn and wire.turn_report(turn).person_messages:
                raise NotDelivered("overtaken")
            await _stop(thread, turn["id"])


async def _stop(thread: Follower, turn_id: str) -> bool:
    try:
        await thread.call("turn/interrupt", turnId=turn_id)
    except RpcError as error:
        if error.says(*_TURN_OVER):
            return False
        raise
    return True


async def _end_commands(thread: Follower) -> None:
    """End the commands that an interrupt has left running as background terminals."""
    for pause in _CLEANING_PAUSES:
        await thread.call("thread/backgroundTerminals/clean")
        await asyncio.sleep(pause)  # Codex answers when it has only queued the cleaning
        if not (await thread.call("thread/backgroundTerminals/list"))["data"]:
            return
    log.warning("A command of thread %s has outlived its abort", thread.id)


def _trust_for_one_thread(config: Json, cwd: str, repository: str) -> Json:
    """Codex trusts an unknown project if its sandbox may write, and saves that in `config.toml`.

    Given the same trust for this thread alone, it saves nothing.
    """
    known = config.get("projects") or {}
    writes = config.get("sandbox_mode") in ("workspace-write", "danger-full-access")
    if not writes or any((known.get(each) or {}).get("trust_level") for each in (cwd, repository)):
        return {}
    return {"config": {"projects": {repository: {"trust_level": "trusted"}}}}
