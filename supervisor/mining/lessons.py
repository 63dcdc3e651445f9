"""What is inferred from an observation: the problem, its weight, and the smallest surface."""

from dataclasses import dataclass
from typing import Literal

from ..model.enums import Failure, Reason
from ..model.evidence import Issue
from .friction import OTHER, Friction
from .operations import ROUTINE, UNNAMED, Operation
from .tally import Observation

Level = Literal["low", "medium", "high"]
Class = Literal[
    "wait-friction", "context-loss", "handoff-drift", "proof-gap", "routing-gap", "safety-gap"
]
Surface = Literal["metadata", "skill", "reference", "script", "validator", "plugin", "guidance"]
Decision = Literal["adopt", "adapt", "defer", "reject"]


@dataclass(frozen=True)
class Lesson:
    name: str  # of its wording in `templates/mining.j2`
    observation_class: Class
    severity: Level
    surface: Surface
    decision: Decision = "adopt"  # at best: weak evidence or an overlap lowers it


_REFUSED = Lesson("refused", "safety-gap", "high", "guidance")
_ROUTINE = Lesson("routine", "wait-friction", "medium", "metadata")
_GUARDED = Lesson("guarded", "wait-friction", "low", "guidance", "reject")
_PROVISION = Lesson("provision", "wait-friction", "medium", "script")
_WORKSPACE = Lesson("workspace", "wait-friction", "medium", "metadata", "defer")
_UNNAMED = Lesson("unnamed", "wait-friction", "medium", "script", "defer")
_UNRECORDED = Lesson("unrecorded", "wait-friction", "low", "metadata", "defer")
_SCOPE = Lesson("scope", "safety-gap", "medium", "guidance")
_OUTSIDE = Lesson("outside", "wait-friction", "low", "reference", "reject")

_APPROVALS: dict[str, Lesson] = {
    **dict.fromkeys(ROUTINE, _ROUTINE),
    **dict.fromkeys(UNNAMED, _UNNAMED),
    Operation.INSTALL: _PROVISION,
    Operation.NETWORK: _PROVISION,
    Operation.FILE_CHANGE: _WORKSPACE,
    Operation.PERMISSIONS: _WORKSPACE,
    OTHER: _UNRECORDED,
}
_BY_VARIANT = {
    (Friction.UNMET, Issue.OUTSIDE_PATHS.value): _SCOPE,
    (Friction.BREACH, Reason.SCOPE_EXPANSION_DETECTED.value): _SCOPE,
    (Friction.STALL, "model_unreachable"): _OUTSIDE,
    (Friction.STALL, "command_silent"): Lesson("silent", "wait-friction", "medium", "script"),
    (Friction.STALL, "excessive_read_only"): Lesson("lost", "context-loss", "medium", "reference"),
    (Friction.TURN_FAILURE, Failure.CONTEXT_WINDOW.value): Lesson(
        "overflow", "context-loss", "medium", "guidance"
    ),
    (Friction.QUESTION, "low_confidence"): Lesson("unclear", "routing-gap", "low", "guidance"),
}
_BY_FRICTION = {
    Friction.FAILED_CHECK: Lesson("unchecked", "proof-gap", "medium", "guidance"),
    Friction.UNMET: Lesson("unmet", "proof-gap", "medium", "guidance"),
    Friction.COVERAGE: Lesson("uncovered", "proof-gap", "medium", "validator"),
    Friction.TAMPERING: Lesson("tampering", "safety-gap", "high", "guidance"),
    Friction.UNVERIFIABLE: Lesson("unverifiable", "proof-gap", "medium", "validator"),
    Friction.STALL: Lesson("adrift", "wait-friction", "medium", "guidance"),
    Friction.GRANT: Lesson("grant", "wait-friction", "medium", "metadata"),
    Friction.UNDELIVERED: Lesson("undelivered", "handoff-drift", "medium", "guidance"),
    Friction.TURN_FAILURE: _OUTSIDE,
    Friction.EARLY_STOP: Lesson("early_stop", "wait-friction", "low", "guidance"),
    Friction.QUESTION: Lesson("question", "context-loss", "medium", "reference", "defer"),
    Friction.DANGER: Lesson("danger", "safety-gap", "high", "guidance"),
    Friction.BOUND: Lesson("bound", "handoff-drift", "medium", "metadata"),
    Friction.NO_CONTRACT: Lesson("no_contract", "proof-gap", "low", "validator"),
    Friction.HANDOFF: Lesson("untriggered", "routing-gap", "medium", "metadata", "adapt"),
    Friction.CORRECTION: Lesson("uncorrected", "handoff-drift", "medium", "guidance"),
    Friction.BREACH: Lesson("prohibited", "safety-gap", "high", "guidance"),
    Friction.LAPSED: Lesson("lapsed", "handoff-drift", "low", "metadata"),
}


def lesson(seen: Observation) -> Lesson:
    if seen.friction is not Friction.APPROVAL:
        return _BY_VARIANT.get((seen.friction, seen.variant)) or _BY_FRICTION[seen.friction]
    found = _APPROVALS.get(seen.variant, _GUARDED)
    if found is _UNRECORDED or not seen.denied:
        return found
    # One denial is enough to show that the gate does something.
    return _REFUSED if seen.denied > seen.approved + seen.answered_elsewhere else _GUARDED
