"""What a thread was asked, and what it has done lately. All of it is an excerpt."""

from dataclasses import dataclass, field
from enum import StrEnum

KEPT_STEPS = 5
MOST_PLAN_ITEMS = 50


class PlanStatus(StrEnum):
    PENDING = "pending"
    IN_PROGRESS = "in_progress"
    COMPLETED = "completed"
    DELETED = "deleted"  # it keeps its place, since Claude Code names items by number


@dataclass(frozen=True)
class PlanItem:
    text: str
    status: PlanStatus = PlanStatus.PENDING


@dataclass(frozen=True)
class DoneStep:
    text: str
    failed: bool = False


@dataclass(slots=True)
class Recent:
    task: str = ""  # the first message of a person's
    told: str = ""  # and the latest
    plan: list[PlanItem] = field(default_factory=list)
    steps: list[DoneStep] = field(default_factory=list)
    command: str = ""  # the latest to start, while any runs
    stuck_on: str = ""  # the command, or else the last step, when the latest stall began
