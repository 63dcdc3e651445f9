"""An acceptance contract: what must be true before a thread is done."""

from dataclasses import dataclass, replace
from enum import StrEnum

from .evidence import Checks


class Risk(StrEnum):
    LOW = "low"
    STANDARD = "standard"
    HIGH = "high"
    CRITICAL = "critical"


class Reviewer(StrEnum):
    NONE = "none"
    PERSON = "person"
    AGENT = "agent"


@dataclass(frozen=True)
class Stage:
    """One of a contract's ordered steps."""

    id: str
    goal: str
    verify: tuple[str, ...] = ()
    artifacts: tuple[str, ...] = ()
    next: str | None = None  # none: it is the last
    on_fail: str | None = None  # a branch, taken in place of a retry


@dataclass(frozen=True)
class Contract:
    checks: Checks
    name: str | None = None
    goal: str = ""
    risk: Risk = Risk.STANDARD
    review: Reviewer = Reviewer.NONE
    stages: tuple[Stage, ...] = ()
    token_budget: int | None = None

    @property
    def risky(self) -> bool:
        return self.risk in (Risk.HIGH, Risk.CRITICAL)

    @property
    def needs_a_person(self) -> bool:
        return self.risky or self.review is Reviewer.PERSON

    def stage(self, stage_id: str | None) -> Stage | None:
        """The named step, else the first."""
        named = (stage for stage in self.stages if stage.id == stage_id)
        return next(named, self.stages[0] if self.stages else None)

    def checks_at(self, stage_id: str | None, passed: list[str]) -> Checks:
        """A step's own checks. The last adds those of the steps passed, and the contract's."""
        stage, own = self.stage(stage_id), self.checks
        if stage is None:
            return own
        if stage.next:
            early = replace(own, hidden=(), committed=False, new_commit=False, junit=None)
            return replace(early, verify=stage.verify, artifacts=stage.artifacts, coverage=None)
        parts = [*(s for s in self.stages if s.id in passed or s is stage), own]
        return replace(
            own,
            verify=tuple(dict.fromkeys(command for part in parts for command in part.verify)),
            artifacts=tuple(dict.fromkeys(glob for part in parts for glob in part.artifacts)),
        )
