"""What the user has configured, as the rules need it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, time, tzinfo
from enum import StrEnum

from ..acceptance.workers import WorkerProfile
from ..reading.labels import THRESHOLD
from .contract import Contract
from .enums import Action


class Condition(StrEnum):
    """What a grant may ask for beyond its count."""

    STALLED = "stalled"
    BREACH = "breach"
    CHECK_FAILED = "check_failed"
    CONTRACT = "contract"
    AWAY = "away"


class Gap(StrEnum):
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

    def rule_for(self, cwd: str, main_cwd: str | None = None) -> Rule | None:
        """The first rule that covers either. With no rules, every folder is observed."""
        if not self.rules:
            return OBSERVE_ONLY
        folders = (cwd, main_cwd or cwd)
        covering = (r for r in self.rules if r.cwd and any(map(r.cwd.fullmatch, folders)))
        return next(covering, None)
