"""One hooked thread: what is stored of it, and where its turns begin and end."""

import os
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from ....supervisor.model import observations as seen
from ....supervisor.model.commands import Write
from ....supervisor.model.enums import Action, Delivery, Sight, Source, TurnStatus
from ....supervisor.model.step import Step
from ....supervisor.model.watch import Watch
from ....supervisor.watching import hook_waits
from ....supervisor.watching.sources import UNSEEN_TURN, own_turn_id
from .. import Observer, asking
from ..sanitizing import Record, digest, ends, gist, name, table, tables
from ..transcripts.claude import ClaudeParser, failure_of, is_a_persons
from ..transcripts.codex import CodexParser
from ..transcripts.parser import MOST_KEPT, Parser
from ..transcripts.tail import Tail
from .events import PERSON_CAUSES, Event
from .process import AgentProcess, Mode

READ_AT_ONCE = 2**21
HOOK_LAG = 3  # seconds that a background hook may take to call, after a turn's end or our start
_UNHOOKED_ENDINGS = (TurnStatus.FAILED, TurnStatus.INTERRUPTED)


@dataclass
class OpenRequest:
    fingerprint: str
    at: float
    offset: int = 0  # the transcript's size at that time
    form: bool = False
    call_id: str = ""


@dataclass
class PostedMessage:
    """A message of ours that starts a turn, and that the agent has yet to echo."""

    write_id: str
    heading: str
    turn: str | None
    at: float
    taken: bool = False  # it has left Codex's queue


@dataclass
class UnattributedPrompt:
    """A prompt that began the turn. Only the transcript can say who sent it."""

    digest: str
    seems_a_persons: bool


class Memory(BaseModel, defer_build=True, serialize_by_alias=True):
    """What outlives a restart. Released states hold these names and aliases, so they stay."""

    pid: int  # as the hooks report it
    process: AgentProcess | None
    mode: Mode = Field(alias="seat")
    transcript: str = ""
    codex_home: str | None = None
    last_event: str = ""
    turn: str | None = None  # the agent's own id, which it keeps through continuations
    automatic: bool = Field(default=False, alias="unbidden")  # no person began the turn
    turn_offset: int = 0  # where the turn begins in the transcript
    idle_rounds: int = 0  # continuations since the last tool call
    queued: str | None = None  # digest of a person's message that waits for the turn to end
    unattributed: UnattributedPrompt | None = Field(default=None, alias="unheard")
    crons: list[str] = []  # how the agent's scheduled prompts begin
    answer: str = ""  # what the agent said before someone else's Stop hook continued it
    asked: dict[str, OpenRequest] = {}
    posted: PostedMessage | None = None


class Transcript(NamedTuple):
    turn: str  # from whose start it is read
    tail: Tail
    parser: Parser


def recall(observer: Observer, thread_id: str) -> Memory | None:
    stored = observer.recall(thread_id)
    return stored and Memory.model_validate(stored)


def knows_turn(watch: Watch | None, event: Event) -> bool:
    """Whether the rules know of the event's turn, maybe from another source."""
    if watch is None or watch.turn_id is None or watch.sight is Sight.FOREIGN:
        return False
    if event.turn is None:
        return event.name != "UserPromptSubmit"
    return event.turn == own_turn_id(watch)


def first_turn(watch: Watch | None, event: Event) -> seen.TurnReport | None:
    """The new turn, if any, for the snapshot with which we start to follow a thread.

    Without it, the thread would page its last turn again, and its edits would pass as the owner's.
    """
    if watch is None and (event.agent_id or event.waker):
        return UNSEEN_TURN
    if not event.of_a_turn or knows_turn(watch, event):
        return None
    # A thread that was forgotten has no watch, yet its last turn's id must not be given again.
    turn = event.turn or (None if watch else digest(event.id))
    return seen.TurnReport(
        _next_turn_id(watch, turn),
        TurnStatus.RUNNING,
        person_messages=(digest(event.id),) if event.by_person else (),
        acted=event.name != "UserPromptSubmit",  # we cannot know that it has not
    )


def _next_turn_id(watch: Watch | None, turn: str | None) -> str:
    """The agent keeps a turn's id through continuations, so we number them as `ID+N`."""
    last, _, part = ((watch and watch.turn_id) or "").partition("+")
    turn = turn or last or "turn"
    return f"{turn}+{int(part or 0) + 1}" if turn == last else turn


class Thread:
    def __init__(self, observer: Observer, watch: Watch, memory: Memory, wait: float) -> None:
        self.observer, self.watch, self.memory = observer, watch, memory
        self.id, self.claude = watch.thread_id, watch.source is Source.CLAUDE_CODE
        self.longest_wait = wait  # seconds for which a headless agent may be kept waiting
        self.hooks_due_by = time.monotonic() + HOOK_LAG
        self.exited = False
        self._transcript: Transcript | None = None
        self._failed_calls: deque[str] = deque(maxlen=MOST_KEPT)

    @property
    def is_ours(self) -> bool:
        return self.observer.watch(self.id) is self.watch and self.watch.watched

    @property
    def rules(self) -> Step:
        return self.observer.peek(self.watch)

    @property
    def abort(self) -> Write | None:
        return hook_waits.standing_abort(self.watch, self.memory.automatic)

    @property
    def expects_hooks(self) -> bool:
        return time.monotonic() < self.hooks_due_by

    def in_flight(self, *sent_as: Action) -> list[Write]:
        return [w for w in self.watch.writes if w.in_flight and w.sent_as in sent_as]

    def observe(self, observation: seen.Observation) -> None:
        self.observer.observe(self.id, observation)

    def settle(self, write_id: str, delivery: Delivery, why: str = "") -> None:
        usual = {Delivery.NOT_DELIVERED: "detached", Delivery.UNKNOWN: "no_reply"}
        self.observe(seen.WriteSettled(write_id, delivery, why or usual.get(delivery, "")))

    def save(self) -> None:
        memory = self.memory.model_dump(mode="json")
        if memory != self.observer.recall(self.id):
            self.observer.remember(self.id, memory)

    def roll_back(self, stored: Memory) -> None:
        vars(self.memory).update(vars(stored))  # in place, since a write under way refers to it
        self.exited, self._transcript = False, None

    # ---- turns ----

    def begin_turn(self, event: Event | None = None) -> None:
        """Begins the event's turn or, with no event, a continuation that we have sent."""
        memory, turn_id = self.memory, _next_turn_id(self.watch, event and event.turn)
        turn = turn_id.partition("+")[0]
        if event and turn != memory.turn:
            memory.transcript, memory.turn_offset = event.transcript_path, event.transcript_size
        memory.turn, memory.answer, memory.automatic = turn, "", event is None
        self.observe(seen.TurnStarted(turn_id))

    def end_turn(self, report: seen.TurnReport) -> None:
        if not (self.watch.turn and self.watch.running):
            return
        if abort := self.abort:
            report = replace(report, status=TurnStatus.INTERRUPTED, failure=None)
            self.settle(abort.id, Delivery.DELIVERED)
        self.observe(seen.TurnEnded(replace(report, id=self.watch.turn.id)))

    def _is_new_turn(self, event: Event) -> bool:
        return self.watch.turn is None or event.turn not in (None, self.memory.turn)

    def prompted(self, event: Event, begun: bool) -> None:
        """`begun` says that the prompt's turn came with the thread's first snapshot."""
        memory, posted = self.memory, self.memory.posted
        for key in asking.answered(event.prompt):
            self.observe(seen.RequestClosed(key, answered=True))
        ours = posted is not None and posted.heading in event.prompt
        if by_person := not ours and event.by_person:
            self.observe(seen.Prompted(gist(event.prompt)))
        joins = self.watch.running and not self._is_new_turn(event)
        scheduled = name(event.prompt) in memory.crons
        if begun:
            memory.automatic = not by_person
        elif joins and scheduled:
            return
        elif not joins or (by_person and self.abort):
            self.begin_turn(event)
            memory.queued, memory.automatic = None, not by_person
            if by_person and self.claude and event.transcript_path and not event.cause:
                memory.unattributed = UnattributedPrompt(digest(event.id), not scheduled)
                return
        elif by_person and self.claude:
            memory.queued = digest(event.id)
        if posted and ours:
            memory.posted = None
            self.settle(posted.write_id, Delivery.DELIVERED)
        elif by_person:
            memory.idle_rounds = 0
            self.observe(seen.PersonSpoke(digest(event.id)))

    def attribute_prompt(self, by_person: bool | None = None) -> None:
        """Records who sent the turn's prompt. With None we guess: the transcript has not said."""
        memory, prompt = self.memory, self.memory.unattributed
        if prompt is None:
            return
        by_person = prompt.seems_a_persons if by_person is None else by_person
        memory.unattributed, memory.automatic = None, not by_person
        if by_person:
            memory.idle_rounds = 0
            self.observe(seen.PersonSpoke(prompt.digest))

    def working(self, event: Event) -> None:
        """Notes a tool call or a Stop, whose turn may have begun with no prompt that we saw."""
        memory, watch = self.memory, self.watch
        if event.agent_id:
            return
        if self._is_new_turn(event):
            self.begin_turn(event)
            if memory.queued:
                self.observe(seen.PersonSpoke(memory.queued))
                memory.queued = None
        elif not watch.running and not self.abort and watch.turn:
            continued = event.name == "PreToolUse" and watch.turn.status is TurnStatus.COMPLETED
            answer = watch.turn.last_words if continued else ""
            # A remark that only answers someone else's Stop hook is no new ending.
            if continued or (event.name == "Stop" and not event.stop_hook_active):
                self.begin_turn(event)
                memory.answer = answer
        if event.name.startswith("PostToolUse"):
            memory.idle_rounds, memory.queued = 0, None  # a waiting message joins the turn here

    def stopped(self, event: Event) -> None:
        self.read_transcript()
        if event.name == "StopFailure":
            failure = failure_of(event.error, event.words)
            self.end_turn(seen.TurnReport("", TurnStatus.FAILED, None, failure, ends(event.words)))
            return
        self.memory.crons = [name(cron.get("prompt")) for cron in tables(event.session_crons)]
        words = "\n\n".join(filter(None, (self.memory.answer, event.words)))
        waits = bool(event.background_tasks or event.session_crons or self.memory.queued)
        report = seen.TurnReport("", TurnStatus.COMPLETED, last_words=ends(words), waits=waits)
        read = self._transcript and self._transcript.parser.report()
        if read and read.id == self.memory.turn:  # Codex's hooks show neither a plan nor its mode
            report = replace(report, plan=read.plan, planning=read.planning)
        planning = event.permission_mode == "plan" if self.claude else report.planning
        self.end_turn(replace(report, length=len(words), planning=planning))

    def interrupted(self, event: Event) -> None:
        """Ends the turn. It counts as unfinished if a plugin or another session stopped it."""
        if not self._is_new_turn(event):
            by_owner = event.cause in PERSON_CAUSES
            status = TurnStatus.INTERRUPTED if by_owner else TurnStatus.UNFINISHED
            self.end_turn(seen.TurnReport("", status))

    # ---- the transcript, for what the hooks leave out ----

    def read_transcript(self) -> None:
        memory = self.memory
        if not (self.watch.running and memory.transcript and memory.turn):
            return
        if self._transcript is None or self._transcript.turn != memory.turn:
            parser = ClaudeParser() if self.claude else CodexParser()
            parser.join(memory.turn)
            path, offset = Path(memory.transcript), memory.turn_offset
            start = offset if self.claude else _codex_turn_start(path, offset, memory.turn)
            self._transcript = Transcript(memory.turn, Tail.at_end(path, before=start), parser)
        _, tail, parser = self._transcript
        for record in tail.records(READ_AT_ONCE):
            self._read_record(record, parser)
        self._read_goal_and_questions(parser)
        if not self.watch.running:
            self.hooks_due_by = time.monotonic() + HOOK_LAG

    def call_failed(self, ended: Event) -> bool:
        """Whether the transcript says that the call failed. Codex's hooks give no exit code."""
        if not self.claude:
            self.read_transcript()
        return bool(ended.tool_use_id) and ended.tool_use_id in self._failed_calls

    def _read_record(self, record: Record, parser: Parser) -> None:
        if record.get("promptId") == self.memory.turn and "promptSource" in record:
            self.attribute_prompt(is_a_persons(record))
        if (item := table(table(record.get("payload")).get("item"))).get("status") == "failed":
            self._failed_calls.append(name(item.get("id")))
        for news in parser.feed(record):
            match news:
                case seen.Renamed() | seen.TokensUsed() | seen.Said():
                    self.observe(news)
                case seen.Activity(seen.Doing.PRINTING):
                    self.observe(news)
                case seen.TurnEnded(turn) if turn.status in _UNHOOKED_ENDINGS:
                    if turn.id == self.memory.turn:
                        self.end_turn(turn)

    def _read_goal_and_questions(self, parser: Parser) -> None:
        watch, turn = self.watch, parser.turn
        if not (turn and watch.turn and turn.id == self.memory.turn):
            return
        if parser.goal != watch.goal_active:
            self.observe(seen.GoalChanged(parser.goal))
        self.memory.automatic |= parser.goal and not turn.people
        # Of the tool calls made while no bot ran, only the last has left an event.
        for key, request in turn.requests.items():
            if request.mid_turn and watch.turn.id == turn.id and key not in watch.turn.mid_turn:
                asked = replace(request, origin=self.id, keyboard_only=False)
                self.observe(seen.RequestOpened(asked))


def _codex_turn_start(path: Path, offset: int, turn: str) -> int:
    """Finds the turn's first record, which names its mode and is written before any hook runs."""
    start = max(0, offset - READ_AT_ONCE)
    found = (read_range(path, start, offset) or b"").find(turn.encode())
    return start + found if found >= 0 else offset


def read_range(path: Path, start: int, end: int) -> bytes | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return os.pread(file.fileno(), end - start, start)
    return None
