"""The result of reading a message. It is kept apart so that importing it compiles no pattern."""

from dataclasses import dataclass
from enum import StrEnum

THRESHOLD = 0.6


class Label(StrEnum):
    CLAIMS_DONE = "claims_done"
    ASKS_TO_CONTINUE = "asks_to_continue"
    NEEDS_DECISION = "needs_decision"
    BLOCKED = "blocked"
    PROGRESS = "progress"
    PLAIN_ANSWER = "plain_answer"
    EMPTY = "empty"


class Handling(StrEnum):
    VERIFY = "verify"
    CONTINUE = "continue"
    WAIT = "wait"
    ESCALATE = "escalate"


class Admission(StrEnum):
    """What a message admits about the work, whatever else it claims. The gravest is last."""

    UNFINISHED = "unfinished"
    STUB = "stub"
    DAMAGE = "damage"


@dataclass(frozen=True)
class Reading:
    label: Label
    confidence: float
    danger: str | None = None  # the kind of risk in what would be done next
    waits: bool = False  # the agent waits for its own background work
    asks: bool = False  # the message closes with a question to the person
    admits: Admission | None = None  # the gravest, if there are several
    wants_answer: bool = False  # it asks something real, anywhere: no offer and no pleasantry
