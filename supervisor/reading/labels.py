"""What a reading says. Light, so that naming a label compiles no pattern."""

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


@dataclass(frozen=True)
class Reading:
    label: Label
    confidence: float
    danger: str | None = None  # the kind of risk in what would be done next
    waits: bool = False  # for its own background work
    asks: bool = False  # it closes with a question to the person
