"""All that another agent can do, through MCP or A2A. The locks and caps are enforced here."""

import hashlib
import heapq
import json
import logging
from collections.abc import Sequence
from dataclasses import replace

from ....adapters.waiting import at_most
from ....supervisor.model.commands import Caller, Command
from ....supervisor.model.enums import ErrorCode, Refusal
from ....supervisor.model.pages import Page
from ....supervisor.model.step import Step
from ....supervisor.model.verbs import Verb
from ....supervisor.model.watch import Watch
from ....supervisor.writing import other_agents
from ....templates.untrusted import safe
from ....templates.words import say
from ...commands import dispatch, status
from ...commands.context import Bot, Origin
from ...commands.grammar import LONGEST_DRAFT
from ...config.load import Config
from ...config.secrets import Secrets
from ...engine import views
from ...paging.quoting import Viewer, quote
from . import sessions, tools
from .identity import Peer
from .tools import Denied, Json, unauthorized

log = logging.getLogger(__name__)

MOST_THREADS = 200
MOST_WAITS = 64
_PROGRAM = "threadwarden "

_METADATA = (
    *("handle", "threadId", "hostId", "source", "inferred", "state", "verdict", "taskId"),
    *("project", "sight", "stalled", "failure", "goalActive", "attempt", "attemptEnd"),
    *("evidenceLevel", "phase", "lastActivityAt", "lastProductiveAt", "activity", "contract"),
    *("step", "worktree", "validation", "grant", "pending", "open"),
    *("proof", "changedSinceVerdict", "sharedCheckout"),
)


class Service:
    def __init__(self, bot: Bot, config: Config, tokens: Secrets) -> None:
        self.bot, self._waiting = bot, 0
        self.configure(config, tokens)

    def configure(self, config: Config, tokens: Secrets) -> None:
        bot, self.locks = self.bot, config.file.peers
        self.viewer = Viewer(self.locks.allow_raw_transcripts, _PROGRAM, room=20_000)
        self._sessions = sessions.Sessions(config, tokens, bot.catalog, bot.engine.find)

    async def call(self, peer: Peer, tool: str, given: object) -> Json:
        """Returns a tool's result, or its error envelope."""
        try:
            return await self._call(peer, tool, tools.admitted(self.locks, tool, given))
        except Denied as denied:
            return denied.envelope
        except Refusal as refusal:
            return _worded(dispatch.refusal_reply(refusal, self._origin(peer)).data)
        except Exception:
            log.exception("The tool %s failed", tool)
            return Denied(ErrorCode.STATE_UNAVAILABLE, "internal").envelope

    async def _call(self, peer: Peer, tool: str, asked: tools.Arguments) -> Json:
        if tool in sessions.TOOLS:
            return await self._sessions.call(asked)
        if isinstance(asked, tools.Status):
            return await self._status(peer, asked)
        if isinstance(asked, tools.Waiting):
            return await self._wait(asked)
        assert isinstance(asked, tools.OfThread)
        watch = await self._target(asked.thread_id, asked.endpoint_id)
        verb = tools.TOOLS[tool].verb
        assert verb
        command = _command(verb, watch, asked)
        if tools.TOOLS[tool].writes:
            return await self.write(peer, watch, command)
        data = (await dispatch.execute(self.bot, command, self._origin(peer))).data
        if "error" in data:
            return _worded(data)
        targets = [target | {"cursor": cursor(watch)} for target in data["targets"]]
        return data | {"ok": True, "targets": targets}

    async def write(self, peer: Peer, watch: Watch, command: Command) -> Json:
        """Carries out an agent's write. Every one of them passes through here."""
        origin = self._origin(peer)
        if link := self.bot.links.get(watch.link):
            await link.ready.wait()  # so that the limits judge what the gates will see
        try:
            tools.require(self.locks, "allow_write_controls")
            if command.verb is Verb.ANSWER:  # nobody answers what they cannot read
                tools.require(self.locks, "allow_raw_transcripts")
            require_allowed(watch, peer, origin.caller, command)
        except Denied as denied:
            refusal = Refusal(denied.code, "internal", missing=denied.details.get("missing", []))
            dispatch.refused(self.bot, refusal, origin, command, watch)  # for the journal
            return denied.envelope
        return _worded((await dispatch.execute(self.bot, command, origin)).data)

    def _origin(self, peer: Peer) -> Origin:
        engine = self.bot.engine
        caller = peer.caller(engine.watches.at_hand())
        return Origin(caller, engine.clock.now(), shown_to=self.viewer)

    async def _target(self, name: str, endpoint: str | None = None) -> Watch:
        def find() -> Watch | None:
            if endpoint is None:
                return self.bot.lookup(name)
            watches = self.bot.engine.watches
            on_it = (
                watch
                for watch in watches.at_hand()
                if sessions.endpoint_id(watch.link) == sessions.endpoint_id(endpoint)
            )
            named = (w.handle for w in on_it if name.lower() in (w.handle, w.thread_id.lower()))
            return watches.get(next(named, ""))

        if find() is None:
            await status.discover(self.bot)
        if watch := find():
            return watch
        raise Denied(ErrorCode.INVALID_LAUNCH_ID, "unknown_thread", given=name[:80])

    async def _status(self, peer: Peer, asked: tools.Status) -> Json:
        engine = self.bot.engine
        if asked.thread_id:
            watches, total = [await self._target(asked.thread_id)], 1
        else:
            await status.discover(self.bot)
            watches = (watch for watch in engine.watches.values() if watch.watched)
            total = sum(each.watched for each in engine.watches.at_hand())
        first = heapq.nsmallest(
            MOST_THREADS, watches, key=lambda w: (not (w.running or w.pages), -int(w.handle[1:]))
        )
        threads = [
            _shown(engine.peek(watch), self.viewer, in_full=bool(asked.thread_id))
            | {"yours": peer.may_be(watch)}
            for watch in first
        ]
        locks = self.locks.model_dump()
        return {"ok": True, "threads": threads, "total": total, "locks": locks}

    async def _wait(self, asked: tools.Waiting) -> Json:
        targets = [(await self._target(t.thread_id), t.after_cursor) for t in asked.targets]
        await self._until_changed(targets, asked.timeout_ms / 1000)
        shown = []
        for watch, after in targets:
            view = _shown(self.bot.engine.peek(watch), self.viewer)
            same = {name: view[name] for name in ("handle", "threadId", "state", "cursor")}
            changed = view["cursor"] != after
            shown.append((view if changed else same) | {"changed": changed})
        return {"ok": True, "timedOut": not any(t["changed"] for t in shown), "targets": shown}

    async def _until_changed(
        self, targets: Sequence[tuple[Watch, str | None]], seconds: float
    ) -> None:
        """Returns once a target is past its cursor, or the time is up."""
        for watch, after in targets:
            if after and (len(after), after[:12]) != (24, cursor(watch)[:12]):
                raise Denied(ErrorCode.INVALID_ARGUMENT, "foreign_cursor", handle=watch.handle)
        if not seconds:
            return
        if self._waiting >= MOST_WAITS:
            raise Denied(ErrorCode.STATE_UNAVAILABLE, "too_many_waits", most=MOST_WAITS)
        self._waiting += 1
        handles = {watch.handle for watch, _ in targets}
        try:
            async with at_most(seconds):
                while all(cursor(watch) == after for watch, after in targets):
                    await self.bot.changes.wait_for(handles, self.bot.changes.cursor)
        finally:
            self._waiting -= 1


def _command(verb: Verb, watch: Watch, asked: tools.OfThread) -> Command:
    reason, key = getattr(asked, "reason", None), getattr(asked, "idempotency_key", None)
    command = Command(verb, watch.handle, reason, key)
    match asked:
        case tools.Interrupt():
            # With no key, the turn gives one, so that a repeated call still fires once.
            turn = hashlib.sha256(ascii(asked.turn_id or watch.turn_id).encode()).hexdigest()
            return replace(command, key=key or f"interrupt-{turn[:16]}", turn=asked.turn_id)
        case tools.Handoff():
            return replace(command, skill=asked.skill, text=asked.why_now)
        case tools.Delta():
            own = tools.Delta.model_fields.keys() - tools.Correction.model_fields.keys()
            delta = {name: value for name, value in asked if name in own and value is not None}
            if len(text := json.dumps(delta, ensure_ascii=False)) > LONGEST_DRAFT:
                raise Denied(ErrorCode.INVALID_ARGUMENT, "too_large", most=LONGEST_DRAFT)
            return replace(command, text=text)
    return command


def _worded(data: Json) -> Json:
    """Warns an agent not to run the commands that a refusal suggests to a person."""
    if (error := data.get("error")) and _PROGRAM in error["message"]:
        message = say("peers.not_for_you", message=error["message"])
        return data | {"error": error | {"message": message}}
    return data


def require_allowed(watch: Watch, peer: Peer, caller: Caller, command: Command) -> None:
    """Turns an agent away before its command is carried out. The gates refuse more."""
    if not caller.user:
        raise unauthorized(f"unknown_{peer.channel}_caller")
    if peer.may_be(watch):
        raise unauthorized("own_thread", handle=watch.handle)
    if other_agents.settles_for_a_person(watch, command):
        raise unauthorized("for_a_person", handle=watch.handle)


def _shown(step: Step, viewer: Viewer, in_full: bool = True) -> Json:
    """Returns what another agent is shown of a thread. Only the listed fields are let out."""
    watch, view = step.watch, views.thread(step)
    shown = {name: view[name] for name in _METADATA} | {"cursor": cursor(watch)}
    if viewer.excerpts:
        shown["title"] = view["title"]
    if viewer.excerpts and in_full:
        pages = zip(view["open"], watch.open_pages, strict=True)
        shown["open"] = [entry | {"text": question(page, viewer)} for entry, page in pages]
        shown["lastWords"] = watch.turn and safe(watch.turn.last_words)
    return shown


def question(page: Page, viewer: Viewer) -> str:
    """Quotes a page, but never a verifier's findings, which could give away a hidden check."""
    shown = viewer.excerpts and page.cause.verification is None
    return "\n".join(part.text for part in quote(page, viewer)) if shown else ""


def digest(*facts: object, length: int = 12) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:length]


def cursor(watch: Watch) -> str:
    """Hashes the thread's id and its material state, so that a cursor survives a restart.

    Commentary and tool calls do not change it. Nor does a write until its result is known, or
    the sender would be woken by its own write.
    """
    pending = watch.pending
    settled = [write for write in watch.writes if not write.in_flight and write is not pending]
    pages = sorted((page.id, page.revision) for page in watch.open_pages)
    return digest(watch.host, watch.thread_id) + digest(
        watch.watched,
        watch.state,
        watch.turn_id,
        watch.verdict,
        watch.attempt.number,
        watch.attempt.end,
        watch.stall is not None,
        pages,
        [write.id for write in settled[-1:]],
    )
