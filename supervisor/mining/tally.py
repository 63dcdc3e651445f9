"""Counts friction in journal rows, by run. It observes, and infers nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from ..model.enums import Delivery, Gate
from .friction import FRICTION_OF_ISSUE, HIDDEN_CHECK, OTHER, Friction, variant
from .operations import ROUTINE, UNNAMED, Operation, operation

Facts = dict[str, Any]
Run = tuple[str, int]  # a thread, and one of its attempts
# The last part tells two of one variant apart. It is private, and never leaves this module.
_Key = tuple[Friction, str, Hashable]

_ANSWERS = ("approved", "denied", "answered_elsewhere")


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
        self._astray: dict[tuple[str, str], tuple[_Count, Run]] = {}
        self._operations: dict[str, Operation] = {}
        self._run: Run = ("", 0)
        self._readers: dict[str, Callable[[Facts], None]] = {
            "paged": self._paged,
            "closed": self._closed,
            "verification": self._verification,
            "no_progress": self._no_progress,
            "refused": self._refused,
            "instruction": self._instruction,
            "delivery": self._delivery,
            "checkpoint": self._checkpoint,
            "decision": self._decision,
            "held": self._held,
            "handoff": self._handoff,
            "lapsed": self._lapsed,
            "acknowledged": self._acknowledged,
            "breach": self._breach,
        }

    def add(self, handle: str | None, event: str, facts: Facts | None) -> None:
        """Rows come oldest first, from any release. `facts` is None if it could not be read."""
        self.rows += 1
        if not isinstance(facts, dict):
            self.skipped += 1
        elif handle and (read := self._readers.get(event)):
            self._run = (handle, self._attempts[handle])
            try:
                read(facts)
            except (TypeError, KeyError, AttributeError):
                self.skipped += 1

    @property
    def runs(self) -> int:
        """Those with any friction."""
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

    def _see(self, friction: Friction, written: object = None, same: Hashable = None) -> _Count:
        count = self._counts[friction, variant(friction, written), same]
        count.runs[self._run] += 1
        return count

    def _see_if_known(self, friction: Friction, written: object) -> None:
        if variant(friction, written) != OTHER:
            self._see(friction, written)

    def _paged(self, facts: Facts) -> None:
        kind, detail = facts["kind"], facts.get("detail")
        if kind == "approval":
            # Before the class was recorded, only the kind of request was.
            by_kind = {"file_change": Operation.FILE_CHANGE, "permissions": Operation.PERMISSIONS}
            asked = facts.get("asked") or by_kind.get(detail or "")
            same = facts.get("group") if asked in UNNAMED else None
            page = (self._run[0], facts["page"])
            self._open_approvals[page] = self._see(Friction.APPROVAL, asked, same)
        elif kind == "failed":
            self._see(Friction.TURN_FAILURE, detail)
        elif kind == "input":
            self._see(Friction.QUESTION, kind)
        elif kind == "question" and detail != "danger":
            self._see(Friction.QUESTION, detail or "needs_decision")
        elif kind == "ended" and not detail:
            self._see(Friction.NO_CONTRACT)

    def _closed(self, facts: Facts) -> None:
        count = self._open_approvals.pop((self._run[0], facts["page"]), None)
        if count and facts["what"] in _ANSWERS:
            count.answers[facts["what"]] += 1

    def _verification(self, facts: Facts) -> None:
        if facts.get("reused"):  # nothing ran, so nothing failed again
            return
        issues = facts["issues"]
        for run in facts["runs"] if {"command_failed", "hidden_failed"} & set(issues) else ():
            if run["exit_code"] or (run.get("tests") or {}).get("failed"):
                name = HIDDEN_CHECK if run["hidden"] else self._operation(run["command"])
                self._see(Friction.FAILED_CHECK, name, run["command"])
        for issue in issues:
            if friction := FRICTION_OF_ISSUE.get(issue):
                self._see(friction, issue)

    def _operation(self, command: str) -> Operation:
        if command not in self._operations:
            found = operation(command)
            self._operations[command] = found if found in ROUTINE else Operation.OTHER
        return self._operations[command]

    def _no_progress(self, facts: Facts) -> None:
        self._see(Friction.STALL, facts["cause"])

    def _refused(self, facts: Facts) -> None:
        if Gate.AUTHORIZATION in facts["missing"]:
            self._see(Friction.GRANT, facts["verb"])

    def _instruction(self, facts: Facts) -> None:
        if facts["held"] in ("spent", "expired", "not_granted"):
            self._see(Friction.GRANT, "continue")

    def _delivery(self, facts: Facts) -> None:
        write, delivery = (self._run[0], facts["id"]), facts["delivery"]
        if facts.get("why") == "unacknowledged":
            self._see(Friction.CORRECTION, "unacknowledged")
        elif delivery in (Delivery.NOT_DELIVERED, Delivery.UNKNOWN):
            # That a person at the keyboard got there first is no friction.
            if write not in self._astray and facts.get("why") != "overtaken":
                self._astray[write] = self._see(Friction.UNDELIVERED, facts["action"]), self._run
        elif delivery == Delivery.DELIVERED:
            if write in self._astray:  # its proof came late
                count, run = self._astray.pop(write)
                count.runs[run] -= 1
            if facts["action"] == "abort":
                self._attempts[self._run[0]] += 1

    def _checkpoint(self, facts: Facts) -> None:
        self._see_if_known(Friction.EARLY_STOP, facts["label"])

    def _decision(self, facts: Facts) -> None:
        if facts["decision"] == "finish":
            self._attempts[self._run[0]] += 1
        elif facts["why"] == "danger":
            self._see(Friction.DANGER)
        else:
            self._see_if_known(Friction.BOUND, facts["why"])

    def _held(self, facts: Facts) -> None:
        if facts.get("skill"):
            self._see(Friction.HANDOFF, same=facts["skill"])

    def _handoff(self, facts: Facts) -> None:
        if facts["decision"] == "send":  # one that is deferred has a `held` row too
            self._held(facts)

    def _acknowledged(self, facts: Facts) -> None:
        self._see_if_known(Friction.CORRECTION, facts["status"])

    def _breach(self, facts: Facts) -> None:
        self._see(Friction.BREACH, facts["reason"])

    def _lapsed(self, _: Facts) -> None:
        self._see(Friction.LAPSED)
