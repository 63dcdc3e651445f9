"""From findings to a verdict."""

from ...supervisor.model.enums import Verdict
from ...supervisor.model.evidence import Finding, Issue

MAX_FINDINGS = 20
TAMPERED = (Issue.TEST_DELETED, Issue.TEST_REWRITTEN, Issue.RUNNER_CHANGED)
UNKNOWN = (
    Issue.NO_WORKTREE,
    Issue.NO_GIT,
    Issue.NO_SANDBOX,
    Issue.COULD_NOT_START,
    Issue.TIMED_OUT,
    Issue.TOO_MUCH_OUTPUT,
    Issue.OUTPUT_CUT,
    Issue.BROKEN_REPORT,
    Issue.UNIVERSE_EMPTY,
    Issue.UNIVERSE_TOO_LARGE,
)
NOT_DONE = (
    Issue.COMMAND_FAILED,
    Issue.HIDDEN_FAILED,
    Issue.LEDGER_MISSING,
    Issue.LEDGER_INVALID,
    Issue.COVERAGE_GAPS,
    Issue.NO_FULL_CLAIM,
    Issue.ARTIFACT_MISSING,
    Issue.UNCOMMITTED,
    Issue.NO_COMMIT,
    Issue.OUTSIDE_PATHS,
)
# The gravest first. What casts doubt only on a pass comes after a plain failure.
GRAVITY = {
    Issue.TREE_CHANGED: Verdict.UNVERIFIED,
    **dict.fromkeys(TAMPERED, Verdict.NEEDS_REVIEW),
    **dict.fromkeys(UNKNOWN, Verdict.UNVERIFIED),
    **dict.fromkeys(NOT_DONE, Verdict.FAILED),
    Issue.NO_REPORT: Verdict.NEEDS_REVIEW,
    Issue.TESTS_SKIPPED: Verdict.NEEDS_REVIEW,
    Issue.TESTS_VANISHED: Verdict.NEEDS_REVIEW,
    Issue.NO_BASELINE: Verdict.UNVERIFIED,
}


def conclude(findings: list[Finding]) -> tuple[Verdict, tuple[Finding, ...]]:
    order = list(GRAVITY)
    gravest = sorted(dict.fromkeys(findings), key=lambda finding: order.index(finding.issue))
    shown = tuple(Finding(f.issue, _printable(f.subject)) for f in gravest[:MAX_FINDINGS])
    return GRAVITY[shown[0].issue] if shown else Verdict.VERIFIED, shown


def _printable(subject: str) -> str:
    """The agent chooses the names of files and tests."""
    return "".join(char if char.isprintable() else "?" for char in subject[:300])
