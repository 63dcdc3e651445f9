"""A thread's way to done: each turn's checkpoint, its decision, and the next instruction."""

from dataclasses import dataclass, field
from enum import StrEnum

from ..reading.labels import Reading
from .enums import Action, Verdict
from .evidence import Baseline, Verification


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


@dataclass(frozen=True)
class HandoffInstruction:
    id: str
    decision_id: str
    decision: Decision
    template: str
    text: str
    due_at: float
    sent_as: Action = Action.CONTINUE
    held: bool = False  # by the policy or the risk class


@dataclass
class TurnEnd:
    id: str
    reading: Reading | None = None  # none for a failure, a review, or a person's `verify`
    phase: Phase = Phase.READING
    tree: str | None = None
    verification: Verification | None = None
    voided_runs: int = 0
    instruction: HandoffInstruction | None = None
    why: str = ""  # names how it was settled
    verdict: Verdict | None = None  # the thread's, when it was settled
    peers: tuple[str, ...] = ()  # other threads that have worked in the same tree


@dataclass
class Bounds:
    """Counted since a person last stepped in."""

    retries: int = 0  # at this step
    rounds: int = 0
    failures: int = 0
    unchanged: int = 0
    tree: str | None = None  # as it was at the last instruction
    tokens: int = 0


@dataclass
class Work:
    baseline: Baseline | None = None
    baseline_for: str | None = None  # the turn at whose start it was last taken; "" before any
    began: bool = False  # the agent has worked since the baseline, which therefore stays
    tree: str | None = None  # as last seen
    stage: str | None = None
    passed: list[str] = field(default_factory=list)
    bounds: Bounds = field(default_factory=Bounds)
    verification: Verification | None = None  # the latest
    accepted: str | None = None  # the tree that a person accepted
    in_review: bool = False  # a second agent has been asked about `verification`
