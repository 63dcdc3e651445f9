"""The kinds of friction, and the closed list of each one's variants."""

from collections.abc import Collection
from enum import StrEnum

from ..model.enums import Action, Failure, Reason
from ..model.evidence import TAMPERING, Issue
from .operations import Operation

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
VARIANTS: dict[Friction, Collection[str]] = {
    Friction.APPROVAL: tuple(Operation),
    Friction.FAILED_CHECK: (*Operation, HIDDEN_CHECK),
    Friction.UNMET: (
        Issue.ARTIFACT_MISSING,
        Issue.UNCOMMITTED,
        Issue.NO_COMMIT,
        Issue.OUTSIDE_PATHS,
    ),
    Friction.COVERAGE: (
        Issue.LEDGER_MISSING,
        Issue.LEDGER_INVALID,
        Issue.COVERAGE_GAPS,
        Issue.NO_FULL_CLAIM,
    ),
    Friction.TAMPERING: TAMPERING,
    Friction.UNVERIFIABLE: (
        Issue.NO_WORKTREE,
        Issue.NO_GIT,
        Issue.NO_BASELINE,
        Issue.NO_SANDBOX,
        Issue.COULD_NOT_START,
        Issue.TIMED_OUT,
        Issue.TOO_MUCH_OUTPUT,
        Issue.OUTPUT_CUT,
        Issue.BROKEN_REPORT,
        Issue.TREE_CHANGED,
        Issue.UNIVERSE_EMPTY,
        Issue.UNIVERSE_TOO_LARGE,
    ),
    Friction.STALL: (
        "model_unreachable",
        "command_silent",
        "excessive_read_only",
        "no_productive_timeout",
        "no_productive_ever",
    ),
    Friction.GRANT: tuple(Action),
    Friction.UNDELIVERED: tuple(Action),
    Friction.TURN_FAILURE: tuple(Failure),
    Friction.EARLY_STOP: ("asks_to_continue", "empty"),
    Friction.QUESTION: ("needs_decision", "blocked", "low_confidence", "input"),
    Friction.BOUND: ("retries_spent", "rounds_spent", "no_change", "token_budget"),
    Friction.CORRECTION: ("conflict", "stale", "unacknowledged"),
    Friction.BREACH: (Reason.POLICY_VIOLATION, Reason.SCOPE_EXPANSION_DETECTED),
}
_OURS = {kind: {str(word): str(word) for word in words} for kind, words in VARIANTS.items()}
FRICTION_OF_ISSUE: dict[str, Friction] = {
    issue: kind for kind, words in VARIANTS.items() for issue in words if isinstance(issue, Issue)
}


def variant(kind: Friction, written: object) -> str:
    """Our own word for what the journal says. Nothing else of a row can reach a report."""
    return _OURS.get(kind, {}).get(written, OTHER) if isinstance(written, str) else OTHER
