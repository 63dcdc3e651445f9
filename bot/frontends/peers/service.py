"""All that another agent can do, through either face. The locks and caps are enforced here."""

import hashlib
import json
import logging
from dataclasses import replace

from ....supervisor.model.commands import Command, Verb
from ....supervisor.model.enums import ErrorCode, Refusal
from ....supervisor.model.watch import Watch
from ....templates.words import say
from ...commands import dispatch, status
from ...commands.context import Bot, Origin
from ...commands.grammar import LONGEST_DRAFT
from ...config.load import Config
from ...config.secrets import Secrets
from ...paging.cards import Viewer
from . import limits, sessions, showing, tools
from .denial import Denied, Json
from .identity import Peer
from .waiting import Waits

log = logging.getLogger(__name__)

MOST_THREADS = 200
_PROGRAM = "threadwarden "
_VERBS = {
    "codex_session_interrupt": Verb.ABORT,
    "thread_steer": Verb.STEER,
    "thread_continue": Verb.CONTINUE,
    "thread_skill_handoff": Verb.HANDOFF,
    "thread_evidence_delta": Verb.DELTA,
}


class Service:
    def __init__(self, bot: Bot, config: Config, tokens: Secrets) -> None:
        self.bot, self._waits = bot, Waits(bot.changes)
        self.configure(config, tokens)

    def configure(self, config: Config, tokens: Secrets) -> None:
        bot, self.locks = self.bot, config.file.peers
        self.viewer = Viewer(self.locks.allow_raw_transcripts, _PROGRAM, room=20_000)
        self._sessions = sessions.Sessions(config, tokens, bot.catalog, bot.engine.find)

    async def call(self, peer: Peer, tool: str, given: object) -> Json:
        """A tool's result, or its error envelope."""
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
        if tool in _VERBS:
            return await self.write(peer, watch, _command(_VERBS[tool], watch, asked))
        command = Command(Verb.CHECKPOINT, watch.handle)
        data = (await dispatch.execute(self.bot, command, self._origin(peer))).data
        return _worded(data) if "error" in data else showing.checkpoint(data, watch)

    async def write(self, peer: Peer, watch: Watch, command: Command) -> Json:
        """The only way from an agent to a thread."""
        origin = self._origin(peer)
        if host := self.bot.links.get(watch.link):
            await host.ready.wait()  # so that the limits judge what the gates will see
        try:
            tools.require(self.locks, "allow_write_controls")
            if command.verb is Verb.ANSWER:  # nobody answers what they cannot read
                tools.require(self.locks, "allow_raw_transcripts")
            limits.require_allowed(watch, peer, origin.caller, command)
        except Denied as denied:
            refusal = Refusal(denied.code, "internal", missing=denied.details.get("missing", []))
            dispatch.refused(self.bot, refusal, origin, command, watch)  # for the journal
            return denied.envelope
        return _worded((await dispatch.execute(self.bot, command, origin)).data)

    def _origin(self, peer: Peer) -> Origin:
        engine = self.bot.engine
        caller = peer.caller(engine.watches.values())
        return Origin(caller, engine.clock.now(), shown_to=self.viewer)

    async def _target(self, name: str, endpoint: str | None = None) -> Watch:
        def find() -> Watch | None:
            if endpoint is None:
                return self.bot.lookup(name)
            on_it = (
                watch
                for watch in self.bot.engine.watches.values()
                if sessions.endpoint_id(watch.host) == sessions.endpoint_id(endpoint)
            )
            return next((w for w in on_it if name.lower() in (w.handle, w.thread_id.lower())), None)

        if find() is None:
            await status.discover(self.bot)
        if watch := find():
            return watch
        raise Denied(ErrorCode.INVALID_LAUNCH_ID, "unknown_thread", given=name[:80])

    async def _status(self, peer: Peer, asked: tools.Status) -> Json:
        engine = self.bot.engine
        if asked.thread_id:
            watches = [await self._target(asked.thread_id)]
        else:
            await status.discover(self.bot)
            watches = [watch for watch in engine.watches.values() if watch.watched]
        watches.sort(key=lambda watch: (not (watch.running or watch.pages), -int(watch.handle[1:])))
        threads = [
            showing.thread(engine.peek(watch), self.viewer, in_full=bool(asked.thread_id))
            | {"yours": peer.may_be(watch)}
            for watch in watches[:MOST_THREADS]
        ]
        total, locks = len(watches), self.locks.model_dump()
        return {"ok": True, "threads": threads, "total": total, "locks": locks}

    async def _wait(self, asked: tools.Waiting) -> Json:
        targets = [(await self._target(t.thread_id), t.after_cursor) for t in asked.targets]
        await self._waits.until_moved(targets, asked.timeout_ms / 1000)
        shown = []
        for watch, after in targets:
            view = showing.thread(self.bot.engine.peek(watch), self.viewer)
            same = {name: view[name] for name in ("handle", "threadId", "state", "cursor")}
            changed = view["cursor"] != after
            shown.append((view if changed else same) | {"changed": changed})
        return {"ok": True, "timedOut": not any(t["changed"] for t in shown), "targets": shown}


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
    """A refusal tells a person what to type, which an agent must not take as a way round."""
    if (error := data.get("error")) and _PROGRAM in error["message"]:
        message = say("peers.not_for_you", message=error["message"])
        return data | {"error": error | {"message": message}}
    return data
