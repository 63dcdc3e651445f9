"""A watch is all that is known and stored of one thread. An alias is a field's stored name."""

from dataclasses import dataclass, field, fields
from enum import StrEnum

from ..reading.labels import Label
from .commands import Hold, Write
from .enums import (
    Action,
    Capability,
    Delivery,
    Failure,
    Reason,
    Sight,
    Source,
    State,
    TurnStatus,
    Verdict,
)
from .evidence import Proof, Verification
from .pages import NEEDS_A_PERSON, WAITS_ON_A_PERSON, LoopKind, Page, StallCause
from .recent import Recent
from .requests import Request
from .revisions import Revisions
from .task import Task, TaskPhase, TaskState
from .work import Caveat, Phase, TurnEnd, Work

EXCESSIVE_READS = 8


class Binding(StrEnum):
    RULE = "rule"
    MANUAL = "manual"
    RELEASED = "released"  # by `unwatch`
    OUTSIDE = "outside"  # the rule that bound it has left the config


class AttemptEnd(StrEnum):
    ABORTED = "aborted"
    TERMINAL = "terminal"


@dataclass(slots=True)
class Turn:
    id: str
    status: TurnStatus = TurnStatus.RUNNING
    started_at: float | None = None  # when the bot learned of the start
    ended_at: float | None = None  # and of the end
    failure: Failure | None = None
    last_words: str = ""
    length: int = 0  # of its final message
    stated: Label | None = None  # the label that the agent gave itself, in a status block
    waits: bool = False  # background work of its own may wake it
    plan: str = ""  # the latest plan that is not yet approved
    offers_plan: bool = False
    tentative: bool = False  # it may yet prove to be the owner's own command, or a compaction
    mid_turn: list[str] = field(default_factory=list)  # keys of the questions asked in mid-turn
    asked: bool = False  # its last words were left open as a question
    risky: bool = False  # what it asks to do next looks dangerous
    caveat: Caveat | None = None
    verified: Verification | None = None  # its verdict, if a person has since asked for another
    acted: bool = False  # it ran a command or changed a file
    end: TurnEnd | None = field(default=None, metadata={"alias": "checkpoint"})
    handled: bool = False  # its ending needs no page and no decision
    person_messages: list[str] = field(default_factory=list)  # digests


@dataclass(slots=True)
class Grant:
    since: float
    spent: dict[Action, int] = field(default_factory=dict)


@dataclass(slots=True)
class Attempt:
    number: int = 1
    end: AttemptEnd | None = None
    watchdog_steered: bool = False
    failed_steps: list[str] = field(default_factory=list)  # the steps that it branched from
    interventions: dict[Action, int] = field(default_factory=dict)
    skills: list[str] = field(default_factory=list)  # those that the agent was seen to use
    gaps: dict[str, float] = field(default_factory=dict)  # when each `Gap` was first seen
    triggered: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Breach:
    number: int
    since: float
    paths: tuple[str, ...]  # the first few
    total: int
    was: dict[str, str] = field(default_factory=dict)  # each path's content before the breach

    def key(self, reason: Reason) -> str:
        return f"breach:{reason}:{self.number}"


@dataclass(slots=True)
class Guard:
    """What is known of changes in the worktree that the watch rule prohibits."""

    base: str | None = None  # the tree at the last look
    based_for: str | None = None  # the turn at whose start `base` was last taken
    rested: bool = False  # the turn has ended, and all its changes have been looked at
    looked: str = ""  # the `breaches.mark` at the last look
    looked_at: float = 0
    looks: int = 0
    breaches: dict[Reason, Breach] = field(default_factory=dict)


@dataclass(slots=True)
class Stall:
    since: float
    cause: StallCause
    steered_at: float | None = None
    stopped: Action | None = None  # what the watchdog would have done under a live grant
    exhausted: bool = False  # the watchdog has done all that it can, so the stall pages


@dataclass(frozen=True)
class Loop:
    id: str
    kind: LoopKind
    text: str  # what repeats
    times: int

    @property
    def key(self) -> str:
        return f"loop:{self.id}"


@dataclass(slots=True)
class Repeats:
    """What the agent has repeated since it last did something new."""

    since: float = 0
    counts: dict[str, int] = field(default_factory=dict)  # by the digest of each recent call
    failing: str = ""  # a checksum of the last command, if it failed
    failures: int = 0  # of that command, in a row
    turns: int = 0  # the turns of its goal that changed nothing
    progressed_in: str | None = None  # the last turn that brought something new
    loop: Loop | None = None


@dataclass(slots=True)
class Progress:
    timed_from: float = 0
    last_activity_at: float | None = None
    last_productive_at: float | None = None
    reads_in_a_row: int = 0
    commands_running: int = 0
    probed_for: float | None = None  # the `timed_from` for which those were found to be idle
    retrying: bool = False
    waiting: bool = False  # it waits for a person, which is no stall
    testing: bool = False  # the last productive work was a test run
    failed_tests_in_a_row: int = 0
    reads: int = 0
    writes: int = 0
    tests: int = 0
    failures: int = 0

    @property
    def only_reading(self) -> bool:
        return self.reads_in_a_row >= EXCESSIVE_READS


@dataclass(slots=True)
class Tally:
    """The totals since the last scheduled summary."""

    waited: float = 0
    waiting_since: float | None = None
    tokens: int = 0
    interventions: dict[Action, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Remote:
    """Marks a gateway's copy of a node's watch, with the terms of the node's own config."""

    allow: dict[Action, int]
    expires: float
    contract: str | None  # its name, which is empty for a rule's own
    stage: str | None
    writes: bool = True  # the node takes them from the gateway
    silent: bool = False


@dataclass(slots=True, weakref_slot=True)
class Watch:
    __pydantic_config__ = {"serialize_by_alias": True}  # noqa: RUF012

    handle: str
    host: str
    thread_id: str
    cwd: str
    grant: Grant
    main_cwd: str | None = None  # in a linked worktree: the same folder in the main checkout
    start_commit: str | None = None  # at which the thread began, where its agent records that
    binding: Binding = Binding.RULE
    source: Source = Source.CODEX
    remote: Remote | None = None
    lacks: tuple[Capability, ...] = ()  # what its source cannot do for this thread just now
    pid: int | None = None  # of the agent, where its source knows it
    title: str | None = None
    branch: str | None = None
    recent: Recent = field(default_factory=Recent)
    sight: Sight = Sight.LIVE
    sight_since: float = 0
    turn: Turn | None = None
    earlier: Turn | None = None  # kept in case `turn` proves to be none of the agent's
    goal_active: bool = False
    goal_paused: bool = False
    verdict: Verdict | None = None
    contract_name: str | None = None  # by `watch --contract`; it overrides the rule's
    passes: tuple[str, ...] = ()  # tests that must pass, besides the contract's
    task: Task | None = None
    work: Work = field(default_factory=Work, metadata={"alias": "course"})
    attempt: Attempt = field(default_factory=Attempt)
    requests: dict[str, Request] = field(default_factory=dict)
    holds: list[Hold] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)  # unsettled ones, and the latest few
    pages: dict[str, Page] = field(default_factory=dict)  # by cause key
    revisions: Revisions = field(default_factory=Revisions)
    guard: Guard = field(default_factory=Guard)
    transitions: int = 0  # counts real changes; automation needs a new one between two steers
    progress: Progress = field(default_factory=Progress)
    stall: Stall | None = None
    repeats: Repeats = field(default_factory=Repeats)
    tally: Tally = field(default_factory=Tally)
    total_tokens: int | None = None
    muted_until: float = 0
    person_spoke_at: float | None = None
    present_until: float = 0

    @property
    def link(self) -> str:
        return self.host if self.remote else self.source.link(self.host)

    @property
    def node(self) -> str | None:
        return self.host.partition(":")[2] if self.remote else None

    @property
    def watched(self) -> bool:
        there = self.sight is not Sight.GONE or self.task is not None  # a task outlives its thread
        return self.binding in (Binding.RULE, Binding.MANUAL) and there

    @property
    def has_thread(self) -> bool:
        return self.task is None or self.thread_id != self.task.key

    @property
    def in_sight(self) -> bool:
        silent = self.remote is not None and self.remote.silent
        return self.sight in (Sight.LIVE, Sight.UNLOADED) and not silent

    @property
    def running(self) -> bool:
        return self.turn is not None and self.turn.status is TurnStatus.RUNNING

    @property
    def turn_id(self) -> str | None:
        return self.turn.id if self.turn else None

    @property
    def end(self) -> TurnEnd | None:
        """The record of the ended turn, unless that turn has been dealt with."""
        return self.turn.end if self.turn and not self.turn.handled else None

    @property
    def judged(self) -> Verification | None:
        """The verification behind the verdict, unless the thread has gone on since."""
        found, moved_on = self.work.verification, self.end and self.end.phase.under_way
        stands = found and found.tree and self.verdict not in (None, Verdict.UNVERIFIED)
        return found if stands and not (self.running or moved_on) else None

    @property
    def proof(self) -> Proof | None:
        """That of the verdict. A claim that no verifier has passed or failed has none."""
        found = self.work.verification
        if self.verdict is None:
            return None
        return found.proof if found and self.verdict is not Verdict.UNVERIFIED else Proof.NONE

    @property
    def blocked(self) -> bool:
        """Whether a request holds up a running turn, the thread's own or a sub-agent's."""
        return any(request.holds_turn for request in self.requests.values())

    @property
    def waits(self) -> bool:
        """Whether the thread cannot go on without an answer."""
        return any(not request.mid_turn for request in self.requests.values())

    @property
    def pending(self) -> Write | None:
        """The unsettled write that holds the thread's one slot, and so blocks the next."""
        for write in reversed(self.writes):
            its_turn_runs = self.running and write.turn == self.turn_id
            over = write.sent_as is Action.STEER and not its_turn_runs
            unsettled = write.in_flight or (write.delivery is Delivery.UNKNOWN and not over)
            unsettled |= write.awaits_acknowledgement
            if unsettled and not write.dismissed and write.action is not Action.ANSWER:
                return write
        return None

    @property
    def open_pages(self) -> list[Page]:
        return [page for page in self.pages.values() if not page.outcome]

    @property
    def waits_on_a_person(self) -> bool:
        return any(page.cause.kind in WAITS_ON_A_PERSON for page in self.open_pages)

    @property
    def deciding(self) -> bool:
        """Whether something automatic may still follow the ended turn."""
        return self.end is not None and self.end.phase is not Phase.SETTLED

    @property
    def expects_events(self) -> bool:
        """Whether to stay subscribed, which keeps the thread loaded and locked."""
        chained = self.goal_active and bool(self.turn and self.turn.status is TurnStatus.COMPLETED)
        writing = any(write.in_flight for write in self.writes)
        goes_on = self.deciding or self.waits_on_a_person
        return self.watched and (self.running or chained or writing or goes_on)

    @property
    def state(self) -> State:
        if self.attempt.end is AttemptEnd.TERMINAL and not (self.running or self.waits):
            return State.TERMINAL
        if not self.in_sight:
            return State.AMBIGUOUS
        if self.requests:
            return State.ATTENTION
        if self.turn and self.turn.status is TurnStatus.FAILED:
            return State.FAILED
        return State.PROGRESSING if self.running else State.IDLE

    @property
    def task_state(self) -> TaskState:
        assert self.task
        phase, problem = self.task.phase, self.task.problem
        if phase is TaskPhase.PROMOTED and self.watched:
            return TaskState.VERIFIED  # its worktree is still being removed
        if self.task.closed:
            return TaskState(phase)
        if problem:
            return TaskState.ATTENTION if problem.promoting else TaskState.FAILED
        if phase in (TaskPhase.WAITING, TaskPhase.PREPARING):
            return TaskState.WAITING
        if self.state is State.TERMINAL and not self.pending:
            return TaskState.VERIFIED
        at_work = self.running or self.deciding or self.pending or self.turn is None
        asks = self.requests or any(p.cause.kind in NEEDS_A_PERSON for p in self.open_pages)
        if at_work or self.waits or self.waits_on_a_person:
            return TaskState.ATTENTION if asks else TaskState.RUNNING
        broke = self.turn and self.turn.status is not TurnStatus.COMPLETED
        return TaskState.FAILED if broke or self.verdict is Verdict.FAILED else TaskState.ATTENTION

    def become(self, other: "Watch") -> None:
        """Takes the other's content, since those who hold this object must see the change."""
        for each in fields(self):
            setattr(self, each.name, getattr(other, each.name))

    def page(self, page_id: str | None) -> Page | None:
        return next((page for page in self.pages.values() if page.id == page_id), None)

    def open_attempt(self) -> None:
        if self.attempt.end is AttemptEnd.TERMINAL:
            self.verdict = None
        if self.attempt.end:
            self.attempt = Attempt(self.attempt.number + 1)

    def drop_questions(self) -> None:
        """Drop the requests that no host waits on."""
        self.requests = {key: each for key, each in self.requests.items() if each.holds_turn}

    def forget_repeats(self, now: float) -> None:
        self.repeats = Repeats(now, progressed_in=self.turn_id)
