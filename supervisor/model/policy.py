"""What the user has configured: contracts, watch rules and the timing of pages."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, time, tzinfo
from enum import StrEnum
from functools import cached_property

from ..reading.labels import THRESHOLD
from .enums import Action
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
    """What must be true before a thread is done."""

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
        """Return the named step, or the first if there is none of that name."""
        named = (stage for stage in self.stages if stage.id == stage_id)
        return next(named, self.stages[0] if self.stages else None)

    def checks_at(self, stage_id: str | None, passed: list[str]) -> Checks:
        """Return a step's checks. The last step adds the contract's and the passed steps' too."""
        stage, own = self.stage(stage_id), self.checks
        if stage is None:
            return own
        if stage.next:
            early = replace(own, hidden=(), committed=False, new_commit=False, junit=None)
            early = replace(early, needs_change=False, needs_proof=False, passes=())
            return replace(early, verify=stage.verify, artifacts=stage.artifacts, coverage=None)
        parts = [*(s for s in self.stages if s.id in passed or s is stage), own]
        return replace(
            own,
            verify=tuple(dict.fromkeys(command for part in parts for command in part.verify)),
            artifacts=tuple(dict.fromkeys(glob for part in parts for glob in part.artifacts)),
        )


NO_CHECKS = Contract(Checks())  # words an instruction to a thread that has no contract


class Trust(StrEnum):
    LOW = "low"
    STANDARD = "standard"
    HIGH = "high"


class Supervision(StrEnum):
    """How closely an agent is supervised. It decides when the bot steps in, and in what words."""

    STRICT_VERIFIER = "strict_verifier"
    COLLABORATIVE_REVIEWER = "collaborative_reviewer"
    DIRECTIVE_LEAD = "directive_lead"


@dataclass(frozen=True)
class WorkerProfile:
    trust: Trust = Trust.STANDARD
    policy: Supervision | None = None  # none: chosen from trust, risk and failures

    def supervision(self, contract: Contract, failures: int) -> Supervision:
        if self.policy:
            return self.policy
        if self.trust is Trust.HIGH and not contract.risky:
            return Supervision.STRICT_VERIFIER
        wary = contract.risky or self.trust is Trust.LOW
        if failures >= (2 if wary else 3):
            return Supervision.DIRECTIVE_LEAD
        return Supervision.COLLABORATIVE_REVIEWER if wary else Supervision.STRICT_VERIFIER


class Condition(StrEnum):
    """A condition that a watch rule can put on a granted action."""

    STALLED = "stalled"
    BREACH = "breach"
    CHECK_FAILED = "check_failed"
    CONTRACT = "contract"
    AWAY = "away"


class Gap(StrEnum):
    """A sign that the agent needs help, on which a trigger hands it a skill."""

    TESTS_FAILING = "tests_failing"
    ONLY_READING = "only_reading"
    STALLED = "stalled"
    CHECK_FAILED = "check_failed"


@dataclass(frozen=True)
class Trigger:
    skill: str
    when: Gap

    @property
    def key(self) -> str:
        return f"{self.when} {self.skill}"


@dataclass(frozen=True)
class Recipient:
    """A chat that gets a thread's pages, and the people there who may command the thread."""

    chat: str
    operators: frozenset[str]


@dataclass(frozen=True)
class Escalation:
    """Who gets a page that the people before them have not answered for `after` seconds."""

    after: float
    recipients: tuple[Recipient, ...]


@dataclass(frozen=True)
class Project:
    """What a watch rule needs to take tasks."""

    name: str
    base: str | None = None  # none: the branch that is checked out when a task is added
    setup: str | None = None
    pull_requests: bool = False


@dataclass(frozen=True)
class QueuePolicy:
    parallel: int = 2
    hours: tuple[time, time] | None = None
    task_tokens: int | None = None
    night_tokens: int | None = None


@dataclass(frozen=True)
class Rule:
    cwd: re.Pattern[str] | None = None
    folder: str = ""  # `cwd` as a real path, where it names just one
    allow: Mapping[Action, int] = field(default_factory=dict)
    expires: float = 86400
    steer_notes: bool = False
    contract: Contract | None = None
    worker: WorkerProfile = field(default_factory=WorkerProfile)
    conditions: Mapping[Action, tuple[Condition, ...]] = field(default_factory=dict)
    prohibit: tuple[str, ...] = ()  # globs, from the top of the repository
    scope: tuple[str, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    recipients: tuple[Recipient, ...] = ()  # none: the main chats, and their operators
    escalations: tuple[Escalation, ...] = ()
    project: Project | None = None
    stall: float | None = None
    go_on: bool = False  # with no contract, "Shall I go on?" is answered too

    @cached_property
    def team(self) -> str:
        """The same for all rules that page the same people, and empty for the main chats."""
        return " ".join(f"{r.chat}={','.join(sorted(r.operators))}" for r in self.recipients)


OBSERVE_ONLY = Rule()


@dataclass(frozen=True)
class Policy:
    rules: tuple[Rule, ...] = ()
    contracts: Mapping[str, Contract] = field(default_factory=dict)
    threshold: float = THRESHOLD
    after: float = 30
    stall: float = 600
    remind: float = 900
    reminders: int = 2
    quiet_hours: tuple[time, time] | None = None
    summary_at: tuple[time, ...] = (time(8),)
    timezone: tzinfo = UTC
    steer_on_stall: bool = True
    steer_grace: float = 120
    abort_on_stall: bool = False
    queue: QueuePolicy = QueuePolicy()

    @cached_property
    def projects(self) -> dict[str, Rule]:
        return {rule.project.name: rule for rule in self.rules if rule.project}

    def rule_for(self, cwd: str, main_cwd: str | None = None) -> Rule | None:
        """The first rule that covers either folder. With no rules, every folder is observed."""
        if not self.rules:
            return OBSERVE_ONLY
        folders = (cwd, main_cwd or cwd)
        covering = (r for r in self.rules if r.cwd and any(map(r.cwd.fullmatch, folders)))
        return next(covering, None)
