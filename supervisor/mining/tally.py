"""Counts each kind of friction in the journal's rows, by run. It infers nothing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from typing import Any

from ..model.enums import Action, Delivery, Failure, Gate, GrantProblem, Reason
from ..model.evidence import NO_WORK, TAMPERING, Issue
from ..model.pages import PageKind, Resolution, StallCause
from ..model.revisions import Acknowledged
from ..model.step import Event
from ..model.work import Decision, EndReason
from ..reading.labels import Label
from .operations import ROUTINE, UNNAMED, Operation, operation

OTHER = "other"


class Friction(StrEnum):
    APPROVAL = "approval"
    FAILED_CHECK = "failed_check"
    UNMET = "unmet_requirement"
    COVERAGE = "coverage_gap"
    TAMPERING = "tampering"
    UNVERIFIABLE = "unverifiable"
    STALL = "stall"
    GRANT = "grant"
    UNDELIVERED = "undelivered"
    TURN_FAILURE = "turn_failure"
    EARLY_STOP = "early_stop"
    QUESTION = "question"
    DANGER = "danger"
    BOUND = "bound"
    NO_CONTRACT = "no_contract"
    HANDOFF = "skill_handoff"
    LAPSED = "lapsed_handoff"
    CORRECTION = "correction"
    BREACH = "breach"


HIDDEN_CHECK = "hidden check"
_FAILED = {Issue.COMMAND_FAILED, Issue.HIDDEN_FAILED}
_UNMET = {
    *(Issue.ARTIFACT_MISSING, Issue.UNCOMMITTED, Issue.NO_COMMIT, Issue.OUTSIDE_PATHS),
    *(Issue.TEST_NOT_PASSED, Issue.NO_PROOF, *NO_WORK),
}
_UNCOVERED = {Issue.LEDGER_MISSING, Issue.LEDGER_INVALID, Issue.COVERAGE_GAPS, Issue.NO_FULL_CLAIM}
_ASKS = {EndReason.NEEDS_DECISION, EndReason.BLOCKED, EndReason.LOW_CONFIDENCE, PageKind.INPUT}
_SPENT = {EndReason.RETRIES_SPENT, EndReason.ROUNDS_SPENT, EndReason.TOKEN_BUDGET}
# Only these words can reach a report. Anything else that a row says becomes `OTHER`.
VARIANTS: dict[Friction, Collection[str]] = {
    Friction.APPROVAL: tuple(Operation),
    Friction.FAILED_CHECK: (*Operation, HIDDEN_CHECK),
    Friction.UNMET: _UNMET,
    Friction.COVERAGE: _UNCOVERED,
    Friction.TAMPERING: TAMPERING,
    Friction.UNVERIFIABLE: set(Issue).difference(_FAILED, _UNMET, _UNCOVERED, TAMPERING),
    Friction.STALL: set(StallCause) - {StallCause.ABORTED},
    Friction.GRANT: tuple(Action),
    Friction.UNDELIVERED: tuple(Action),
    Friction.TURN_FAILURE: tuple(Failure),
    Friction.EARLY_STOP: (Label.ASKS_TO_CONTINUE, Label.EMPTY),
    Friction.QUESTION: _ASKS,
    Friction.BOUND: (*_SPENT, EndReason.NO_CHANGE),
    Friction.CORRECTION: (Acknowledged.CONFLICT, Acknowledged.STALE, "unacknowledged"),
    Friction.BREACH: (Reason.POLICY_VIOLATION, Reason.SCOPE_EXPANSION_DETECTED),
}
_FRICTION_OF_ISSUE: dict[str, Friction] = {
    issue: kind for kind, words in VARIANTS.items() for issue in words if isinstance(issue, Issue)
}
_ANSWERS = (Resolution.APPROVED, Resolution.DENIED, Resolution.ANSWERED_ELSEWHERE)
_NO_GRANT = (GrantProblem.SPENT, GrantProblem.EXPIRED, GrantProblem.NOT_GRANTED)

Facts = dict[str, Any]
Run = tuple[str, int]  # a thread, and one of its attempts
# The last part, such as a command, tells two cases of a variant apart. It never leaves this module.
_Key = tuple[Friction, str, Hashable]


@dataclass(frozen=True)
class Observation:
    friction: Friction
    variant: str
    occurrences: int
    runs: int
    threads: int
    approved: int = 0
    denied: int = 0
    answered_elsewhere: int = 0


@dataclass
class _Count:
    runs: Counter[Run] = field(default_factory=Counter)
    answers: Counter[str] = field(default_factory=Counter)


class Tally:
    def __init__(self) -> None:
        self.rows = self.skipped = 0
        self._attempts: Counter[str] = Counter()
        self._counts: defaultdict[_Key, _Count] = defaultdict(_Count)
        self._open_approvals: dict[tuple[str, str], _Count] = {}
        self._undelivered: dict[tuple[str, str], tuple[_Count, Run]] = {}
        self._operation = cache(operation)
        self._run: Run = ("", 0)

    def add(self, handle: str | None, event: str, facts: Facts | None) -> None:
        """Count a row. They come oldest first, from any release; unreadable facts are None."""
        self.rows += 1
        if not isinstance(facts, dict):
            self.skipped += 1
        elif handle:
            self._run = (handle, self._attempts[handle])
            try:
                self._count_event(event, facts)
            except (TypeError, KeyError, AttributeError):
                self.skipped += 1

    @property
    def runs(self) -> int:
        """The number of runs with any friction."""
        return len({run for count in self._counts.values() for run in +count.runs})

    def observations(self) -> list[Observation]:
        return [
            Observation(
                friction,
                name,
                occurrences=runs.total(),
                runs=len(runs),
                threads=len({thread for thread, _ in runs}),
                **count.answers,
            )
            for (friction, name, _), count in self._counts.items()
            if (runs := +count.runs)
        ]

    def _count_event(self, event: str, facts: Facts) -> None:
        thread = self._run[0]
        match event:
            case Event.PAGED:
                self._paged(facts)
            case Event.CLOSED:
                count = self._open_approvals.pop((thread, facts["page"]), None)
                if count and facts["what"] in _ANSWERS:
                    count.answers[facts["what"]] += 1
            case Event.VERIFICATION if not facts.get("reused"):  # else nothing ran, or failed again
                self._verification(facts)
            case Event.NO_PROGRESS:
                self._see(Friction.STALL, facts["cause"])
            case Event.REFUSED if Gate.AUTHORIZATION in facts["missing"]:
                self._see(Friction.GRANT, facts["verb"])
            case Event.INSTRUCTION if facts["held"] in _NO_GRANT:
                self._see(Friction.GRANT, Action.CONTINUE)
            case Event.DELIVERY:
                self._delivery(facts)
            case Event.TURN_END:
                self._see_if_known(Friction.EARLY_STOP, facts["label"])
            case Event.DECISION if facts["decision"] == Decision.FINISH:
                self._attempts[thread] += 1
            case Event.DECISION if facts["why"] == EndReason.DANGER:
                self._see(Friction.DANGER)
            case Event.DECISION:
                self._see_if_known(Friction.BOUND, facts["why"])
            # A handoff that is deferred has a `held` row too, so only a sent one counts here.
            case Event.HELD | Event.HANDOFF if event == Event.HELD or facts["decision"] == "send":
                if facts.get("skill"):
                    self._see(Friction.HANDOFF, same=facts["skill"])
            case Event.LAPSED:
                self._see(Friction.LAPSED)
            case Event.ACKNOWLEDGED:
                self._see_if_known(Friction.CORRECTION, facts["status"])
            case Event.BREACH:
                self._see(Friction.BREACH, facts["reason"])

    def _paged(self, facts: Facts) -> None:
        kind, detail = facts["kind"], facts.get("detail")
        if kind == PageKind.APPROVAL:
            # Before the class was recorded, only the kind of request was.
            by_kind = {"file_change": Operation.FILE_CHANGE, "permissions": Operation.PERMISSIONS}
            asked = facts.get("asked") or by_kind.get(detail or "")
            same = facts.get("group") if asked in UNNAMED else None
            page = (self._run[0], facts["page"])
            self._open_approvals[page] = self._see(Friction.APPROVAL, asked, same)
        elif kind == PageKind.FAILED:
            self._see(Friction.TURN_FAILURE, detail)
        elif kind == PageKind.INPUT:
            self._see(Friction.QUESTION, kind)
        elif kind == PageKind.QUESTION and detail != EndReason.DANGER:
            self._see(Friction.QUESTION, detail or EndReason.NEEDS_DECISION)
        elif kind == PageKind.ENDED and not detail:
            self._see(Friction.NO_CONTRACT)

    def _verification(self, facts: Facts) -> None:
        issues = facts["issues"]
        for run in facts["runs"] if _FAILED & set(issues) else ():
            if run["exit_code"] or (run.get("tests") or {}).get("failed"):
                name = HIDDEN_CHECK if run["hidden"] else self._check_name(run["command"])
                self._see(Friction.FAILED_CHECK, name, run["command"])
        for issue in issues:
            if friction := _FRICTION_OF_ISSUE.get(issue):
                self._see(friction, issue)

    def _check_name(self, command: str) -> Operation:
        found = self._operation(command)
        return found if found in ROUTINE else Operation.OTHER

    def _delivery(self, facts: Facts) -> None:
        write, delivery = (self._run[0], facts["id"]), facts["delivery"]
        if facts.get("why") == "unacknowledged":
            self._see(Friction.CORRECTION, "unacknowledged")
        elif delivery in (Delivery.NOT_DELIVERED, Delivery.UNKNOWN):
            # That a person at the keyboard got there first is no friction.
            if write not in self._undelivered and facts.get("why") != "overtaken":
                count = self._see(Friction.UNDELIVERED, facts["action"])
                self._undelivered[write] = count, self._run
        elif delivery == Delivery.DELIVERED:
            if write in self._undelivered:  # its proof came late
                count, run = self._undelivered.pop(write)
                count.runs[run] -= 1
            if facts["action"] == Action.ABORT:
                self._attempts[self._run[0]] += 1

    def _see(self, friction: Friction, written: object = None, same: Hashable = None) -> _Count:
        count = self._counts[friction, _variant(friction, written), same]
        count.runs[self._run] += 1
        return count

    def _see_if_known(self, friction: Friction, written: object) -> None:
        if _variant(friction, written) != OTHER:
            self._see(friction, written)


def _variant(kind: Friction, written: object) -> str:
    return str(written) if isinstance(written, str) and written in VARIANTS.get(kind, ()) else OTHER
