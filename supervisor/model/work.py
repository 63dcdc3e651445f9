"""A thread's progress under its contract: its baseline, and what follows each ended turn."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Literal

from ..reading.labels import Admission, Reading
from .enums import Action, Verdict
from .evidence import Baseline, Finding, Verification


class Decision(StrEnum):
    CONTINUE = "continue"
    RE_INJECT = "re-inject"
    VERIFY = "verify"
    RETRY = "retry"
    BRANCH = "branch"
    RECOVER = "recover"
    ESCALATE = "escalate"
    FINISH = "finish"


class Phase(StrEnum):
    READING = "reading"  # the tree's identity, and any judge's label, are being fetched
    VERIFYING = "verifying"
    DUE = "due"  # an instruction waits for its time
    HANDED_OFF = "handed_off"  # it was sent, or is held
    SETTLED = "settled"  # nothing more happens by itself

    @property
    def under_way(self) -> bool:
        return self not in (Phase.HANDED_OFF, Phase.SETTLED)


class EndReason(StrEnum):
    """Why nothing automatic follows an ended turn."""

    NONE = ""
    # What the agent said.
    PLAIN_ANSWER = "plain_answer"
    BACKGROUND_WORK = "background_work"
    NEEDS_DECISION = "needs_decision"
    BLOCKED = "blocked"
    DANGER = "danger"
    LOW_CONFIDENCE = "low_confidence"
    CAVEAT = "caveat"
    # What the verifier or the reviewer found.
    VERIFIED = "verified"
    VERIFIED_LATE = "verified_late"
    VERIFIED_FROM_START = "verified_from_start"
    TAMPERING = "tampering"
    OLD_FAILURES = "old_failures"
    NO_WORK = "no_work"
    COULD_NOT_VERIFY = "could_not_verify"
    SHARED_WORKTREE = "shared_worktree"
    LATE_BASELINE = "late_baseline"
    REVIEWER_GATE = "reviewer_gate"
    REVIEW_UNCLEAR = "review_unclear"
    # What stopped the next instruction.
    ABORTED = "aborted"
    GOAL_PAUSED = "goal_paused"
    TOKEN_BUDGET = "token_budget"
    NO_CHANGE = "no_change"
    RETRIES_SPENT = "retries_spent"
    ROUNDS_SPENT = "rounds_spent"
    BREACH = "breach"
    OUT_OF_REACH = "out_of_reach"
    CANNOT_SEND = "cannot_send"


# A block of `templates/instructions.j2`.
Template = Literal[
    "start",
    "go_on",
    "unfinished",
    "no_work",
    "nudge",
    "recover",
    "retry",
    "branch",
    "next_step",
    "rejected",
    "review",
    "review_rejected",
]


@dataclass(frozen=True)
class Caveat:
    """What in a turn's last message keeps the work from counting as done."""

    admits: Admission | None  # none: it claims to be done, but asks something
    words: str = ""  # the sentence that says so

    @property
    def grave(self) -> bool:
        return self.admits in (Admission.STUB, Admission.DAMAGE)


@dataclass(frozen=True)
class HandoffInstruction:
    """A message that the supervisor has decided to send."""

    id: str
    decision_id: str
    decision: Decision
    template: Template
    text: str
    due_at: float
    sent_as: Action = Action.CONTINUE
    held: bool = False  # the policy or the risk class wants a person's approval first


@dataclass(slots=True)
class TurnEnd:
    """What is being done about a turn that ended under a contract."""

    id: str
    reading: Reading | None = None  # none for a failure, a review, or a person's `verify`
    phase: Phase = Phase.READING
    tree: str | None = None
    verification: Verification | None = None
    voided_runs: int = 0
    instruction: HandoffInstruction | None = None
    why: EndReason = EndReason.NONE
    verdict: Verdict | None = None  # the thread's, when it was settled
    peers: tuple[str, ...] = ()  # other threads that have worked in the same tree
    waits_for: tuple[str, ...] = ()  # those at work there now, which hold up the checks


@dataclass(slots=True)
class Bounds:
    """The counts that limit automation. They restart when a person steps in."""

    retries: int = 0  # at this step
    rounds: int = 0
    failures: int = 0
    unchanged: int = 0
    tree: str | None = None  # as it was at the last instruction
    tokens: int = 0
    told_of_no_work: bool = False


class WorkEvent(Enum):
    UNSEEN = auto()  # the agent may have worked while nobody looked
    BASELINE_TAKEN = auto()
    TURN_ENDED = auto()
    VERIFIED = auto()


@dataclass(slots=True)
class Work:
    baseline: Baseline | None = None
    baseline_for: str | None = None  # the turn at whose start it was last taken; "" before any
    began: bool = False  # the agent has worked since the baseline; only `track` changes this
    fixed: bool = False  # the baseline never moves, since a task's work is promoted as a whole
    tree: str | None = None  # as last seen
    stage: str | None = None
    passed: list[str] = field(default_factory=list)
    bounds: Bounds = field(default_factory=Bounds)
    verification: Verification | None = None  # the latest
    accepted: str | None = None  # the tree that a person accepted
    waived: tuple[Finding, ...] = ()  # what a person has accepted since the baseline
    steps_verified: list[str] = field(default_factory=list)  # the way to the latest `verified`
    outdated: bool = False  # the files were seen to differ from those of `verification`
    shared_with: tuple[str, ...] = ()  # threads whose work `verification` may cover too
    in_review: bool = False  # a second agent has been asked about `verification`

    def track(self, event: WorkEvent, turn: str | None = None) -> None:
        """Decide whether the baseline may be retaken.

        Until the agent has worked, each turn retakes it, since the owner may have edited files.
        After that it must stay, or the agent's own changes would pass as the owner's.
        """
        match event:
            case WorkEvent.UNSEEN:
                self.began = True
            case WorkEvent.BASELINE_TAKEN:
                self.baseline_for, self.began = turn, bool(turn)
            case WorkEvent.TURN_ENDED:
                changed = self.late or bool(self.passed) or not self.untouched
                self.baseline_for, self.began = turn, changed
            case WorkEvent.VERIFIED:
                self.baseline_for, self.began = turn, False

    def needs_baseline(self, turn: str) -> bool:
        may_retake = not (self.began or self.bounds.rounds)
        wanted = self.baseline_for is None or (may_retake and self.baseline_for != turn)
        return wanted and not self.fixed

    @property
    def late(self) -> bool:
        return self.baseline is not None and self.baseline.late

    @property
    def compared_with(self) -> str | None:
        """The tree before the latest work. At `verified` the baseline moves on, past that work."""
        found, tree = self.verification, self.baseline and self.baseline.tree
        return found.base if found and found.base and found.tree == tree else tree

    @property
    def untouched(self) -> bool:
        return self.baseline is not None and self.baseline.tree == self.tree
