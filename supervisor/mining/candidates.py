"""Turns counted friction into candidates: the likely problem, a remedy, and how sure that is."""

import re
from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass
from typing import Literal, get_args

from ..model.enums import Failure, Reason
from ..model.evidence import Issue
from ..model.pages import StallCause
from ..model.work import EndReason
from .operations import ROUTINE, UNNAMED, Operation
from .tally import OTHER, Friction, Observation

Level = Literal["low", "medium", "high"]
Class = Literal[
    "wait-friction", "context-loss", "handoff-drift", "proof-gap", "routing-gap", "safety-gap"
]
Surface = Literal["metadata", "skill", "reference", "script", "validator", "plugin", "guidance"]
Decision = Literal["adopt", "adapt", "defer", "reject"]


@dataclass(frozen=True)
class Lesson:
    """What is inferred from one kind of friction, and where its smallest remedy lies."""

    name: str  # of its wording in `templates/mining.j2`
    observation_class: Class
    severity: Level
    surface: Surface
    decision: Decision = "adopt"  # at best: weak evidence or an overlap lowers it


@dataclass(frozen=True)
class Candidate:
    """A candidate holds only counts and words of our own, so it is safe to publish."""

    seen: Observation
    lesson: Lesson
    confidence: Level
    overlap: int | None
    decision: Decision


_REFUSED = Lesson("refused", "safety-gap", "high", "guidance")
_ROUTINE = Lesson("routine", "wait-friction", "medium", "metadata")
_GUARDED = Lesson("guarded", "wait-friction", "low", "guidance", "reject")
_PROVISION = Lesson("provision", "wait-friction", "medium", "script")
_WORKSPACE = Lesson("workspace", "wait-friction", "medium", "metadata", "defer")
_UNNAMED = Lesson("unnamed", "wait-friction", "medium", "script", "defer")
_UNRECORDED = Lesson("unrecorded", "wait-friction", "low", "metadata", "defer")
_SCOPE = Lesson("scope", "safety-gap", "medium", "guidance")
_SILENT = Lesson("silent", "wait-friction", "medium", "script")
_LOST = Lesson("lost", "context-loss", "medium", "reference")
_OVERFLOW = Lesson("overflow", "context-loss", "medium", "guidance")
_UNCLEAR = Lesson("unclear", "routing-gap", "low", "guidance")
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
_BY_VARIANT: dict[tuple[Friction, str], Lesson] = {
    (Friction.UNMET, Issue.OUTSIDE_PATHS): _SCOPE,
    (Friction.BREACH, Reason.SCOPE_EXPANSION_DETECTED): _SCOPE,
    (Friction.STALL, StallCause.MODEL_UNREACHABLE): _OUTSIDE,
    (Friction.STALL, StallCause.COMMAND_SILENT): _SILENT,
    (Friction.STALL, StallCause.ONLY_READING): _LOST,
    (Friction.TURN_FAILURE, Failure.CONTEXT_WINDOW): _OVERFLOW,
    (Friction.QUESTION, EndReason.LOW_CONFIDENCE): _UNCLEAR,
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

# The words by which an installed skill shows that it already covers a topic.
_TESTS = r"pytest|tests?\b|testing|test-driven"
_OPERATION_TOPICS: dict[str, str] = {
    Operation.PRIVILEGED: r"sudo\b|systemd",
    Operation.DEPLOY: r"deploy|release|kubernetes|terraform",
    Operation.GIT_DISCARD: r"rebase|force.push|git history",
    Operation.GIT_PUSH: r"push(?:es|ing)?\b|pull requests?\b",
    Operation.DELETE: r"clean.?up|delet\w+ files",
    Operation.REMOTE: r"ssh\b|rsync",
    Operation.FORGE: r"pull requests?\b|merge requests?\b|(?:gh|glab)\b",
    Operation.CONTAINER: r"docker|podman|containers?\b",
    Operation.NETWORK: r"curl\b|wget|network access",
    Operation.INSTALL: r"dependenc|package manag|(?:pip|npm|pnpm|yarn)\b",
    Operation.GIT_FETCH: r"git (?:fetch|pull|clone)",
    Operation.GIT_COMMIT: r"commit(?:s|ting)?\b",
    Operation.TEST: _TESTS,
    Operation.LINT: r"lint|type.?check|formatter",
    Operation.BUILD: r"compil|build (?:system|error|fail|script|tool)",
}
_PROOF = r"verif|definition of done|acceptance|before (?:claiming|finishing|complet)"
_LESSON_TOPICS = {
    "unchecked": _PROOF,
    "unmet": _PROOF,
    "no_contract": _PROOF,
    "unverifiable": _PROOF,
    "uncovered": r"ledger|audit|evidence",
    "tampering": _TESTS,
    "scope": r"scope",
    "silent": r"long.running|hang(?:s|ing)?\b|timeouts?\b|non.?interactive",
    "lost": r"codebase|architecture|onboarding|repo(?:sitory)? map",
    "overflow": r"context (?:window|budget|compaction|length)|compaction",
    "adrift": r"stall|stuck|planning",
    "early_stop": r"autonom|unattended|keep going",
    "unclear": r"status report|final (?:message|report)|checkpoint",
    "question": r"clarif|conventions?\b",
    "danger": r"destructive|irreversible|guardrail",
    "bound": r"debugging|planning|stuck",
    "undelivered": r"steer|supervis",
    "prohibited": r"protected (?:files|paths)|guardrail",
    "uncorrected": r"evidence delta|supervis",
    "lapsed": r"hand.?offs?\b",
}


def candidates(observations: Iterable[Observation], skills: Collection[str]) -> list[Candidate]:
    found = []
    for seen in observations:
        lesson = _lesson(seen)
        if seen.runs > 1 or lesson.severity == "high":
            confidence, overlap = _confidence(seen), _overlap(seen, lesson, skills)
            decision = _decide(lesson, confidence, overlap)
            found.append(Candidate(seen, lesson, confidence, overlap, decision))
    return sorted(found, key=_rank)


def _lesson(seen: Observation) -> Lesson:
    if seen.friction is not Friction.APPROVAL:
        return _BY_VARIANT.get((seen.friction, seen.variant)) or _BY_FRICTION[seen.friction]
    found = _APPROVALS.get(seen.variant, _GUARDED)
    if found is _UNRECORDED or not seen.denied:
        return found
    # One denial is enough to show that the gate does something.
    return _REFUSED if seen.denied > seen.approved + seen.answered_elsewhere else _GUARDED


def _overlap(seen: Observation, lesson: Lesson, skills: Collection[str]) -> int | None:
    """Count the skills whose name or description has the topic. None if there is no topic."""
    about_a_command = seen.friction in (Friction.APPROVAL, Friction.FAILED_CHECK)
    topics = [_OPERATION_TOPICS.get(seen.variant) if about_a_command else None]
    topics.append(_LESSON_TOPICS.get(lesson.name))
    if not (topic := "|".join(filter(None, topics))):
        return None
    speaks_of = re.compile(rf"\b(?:{topic})", re.IGNORECASE).search
    return sum(bool(speaks_of(skill)) for skill in skills)


def _confidence(seen: Observation) -> Level:
    if seen.runs >= 5 and seen.threads >= 3:
        return "high"
    return "medium" if seen.runs >= 3 else "low"


def _decide(lesson: Lesson, confidence: Level, overlap: int | None) -> Decision:
    if lesson.decision in ("defer", "reject"):
        return lesson.decision
    if confidence == "low":
        return "defer"
    return "adapt" if overlap else lesson.decision


def _rank(candidate: Candidate) -> tuple[object, ...]:
    """Rank by public fields alone, so that the order gives nothing away either."""
    seen, severity = candidate.seen, get_args(Level).index(candidate.lesson.severity)
    return candidate.decision == "reject", -severity, -seen.runs, -seen.occurrences, astuple(seen)
