"""What a verifier is asked to check, and what it finds."""

from dataclasses import dataclass
from enum import StrEnum

from .enums import Verdict

MAX_FINDINGS = 20  # a verification with so many may have had more


@dataclass(frozen=True)
class Demand:
    """The coverage ledger that a contract asks for, and the least that it must cover."""

    ledger: str
    files: tuple[str, ...] = ()  # globs: each file that one matches is an item
    items: tuple[str, ...] = ()
    dimensions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Checks:
    """What the verifier checks, from the bot's config. Paths are relative to the worktree."""

    verify: tuple[str, ...] = ()  # shell commands that must each exit 0
    hidden: tuple[str, ...] = ()  # the same, but nothing of them is ever sent to the agent
    junit: str | None = None  # where a runner other than pytest writes its report
    artifacts: tuple[str, ...] = ()  # globs that must each match a file that is not empty
    committed: bool = False  # no uncommitted changes
    new_commit: bool = False  # HEAD has moved on from the baseline
    paths: tuple[str, ...] = ()  # if any, every change must lie within them
    protect: tuple[str, ...] | None = None  # none: the usual test files and runner configuration
    sandbox: bool = True
    network: bool = True
    timeout: float = 600  # for each command
    coverage: Demand | None = None
    passes: tuple[str, ...] = ()  # names of tests that must run and pass
    needs_proof: bool = False  # something must have failed before, and pass now
    needs_change: bool = True  # false for a step before the last, which may already be met


@dataclass(frozen=True)
class Baseline:
    """The files as they were before the agent worked, which its changes are compared with."""

    tree: str
    head: str | None
    taken_at: float
    late: bool = False  # the agent had already begun when it was taken
    from_start: bool = False  # though late, it is the commit at which the thread began


@dataclass(frozen=True)
class TestCounts:
    passed: int = 0
    failed: int = 0
    skipped: int = 0


@dataclass(frozen=True)
class Run:
    command: str
    exit_code: int | None  # none: it timed out or could not start
    seconds: float
    tests: TestCounts | None = None
    output: str = ""  # the useful part of a failure, at most 2,000 characters; never a hidden one's
    hidden: bool = False


class Issue(StrEnum):
    # The work is not done: `failed`.
    COMMAND_FAILED = "command_failed"
    HIDDEN_FAILED = "hidden_failed"
    ARTIFACT_MISSING = "artifact_missing"
    UNCOMMITTED = "uncommitted"
    NO_COMMIT = "no_commit"
    OUTSIDE_PATHS = "outside_paths"
    LEDGER_MISSING = "ledger_missing"
    LEDGER_INVALID = "ledger_invalid"
    COVERAGE_GAPS = "coverage_gaps"
    NO_FULL_CLAIM = "no_full_claim"
    TEST_NOT_PASSED = "test_not_passed"  # one that the contract names
    NO_PROOF = "no_proof"
    # A person has to decide: `needs_review`.
    TEST_DELETED = "test_deleted"  # an old test fails on the new source, and was removed
    TEST_REWRITTEN = "test_rewritten"  # it fails, and passes only with the edits to the tests
    TESTS_SKIPPED = "tests_skipped"  # it does not pass, and is now skipped
    TESTS_VANISHED = "tests_vanished"  # it no longer runs, even in its old form
    RUNNER_CHANGED = "runner_changed"
    NOT_COMPARED = "not_compared"  # a test file changed, and its old form cannot be run
    NO_REPORT = "no_report"
    OLD_FAILURES = "old_failures"  # the work has proof, and all that fails also failed before
    # The claim has no work behind it: `unverified`.
    NO_CHANGE = "no_change"
    ONLY_COMMENTS = "only_comments"
    # Nothing is known, and the agent is not to blame: `unverified`.
    NO_WORKTREE = "no_worktree"
    NO_GIT = "no_git"
    NO_BASELINE = "no_baseline"
    NO_SANDBOX = "no_sandbox"
    COULD_NOT_START = "could_not_start"
    NO_ENVIRONMENT = "no_environment"  # a dependency was missing before the work too
    NOT_FETCHED = "not_fetched"  # a submodule or an LFS file
    NOT_EDITABLE = "not_editable"  # the checks would run an installed copy of the project
    NO_NETWORK = "no_network"
    NO_TESTS = "no_tests"
    STOPPED_EARLY = "stopped_early"  # old failures keep the rest of a command from running
    TIMED_OUT = "timed_out"
    TOO_MUCH_OUTPUT = "too_much_output"
    OUTPUT_CUT = "output_cut"
    BROKEN_REPORT = "broken_report"
    TREE_CHANGED = "tree_changed"
    UNIVERSE_EMPTY = "universe_empty"
    UNIVERSE_TOO_LARGE = "universe_too_large"


TAMPERING = (
    Issue.TEST_DELETED,
    Issue.TEST_REWRITTEN,
    Issue.RUNNER_CHANGED,
    Issue.TESTS_VANISHED,
    Issue.TESTS_SKIPPED,
    Issue.NOT_COMPARED,
    Issue.NO_REPORT,
)
NO_WORK = (Issue.NO_CHANGE, Issue.ONLY_COMMENTS)


@dataclass(frozen=True)
class Finding:
    issue: Issue
    subject: str = ""  # a path, a test's name or a command
    detail: str = ""  # how that test failed


class Proof(StrEnum):
    TESTS = "tests"  # a test or a check failed before the work, and passes now
    NONE = "none"


@dataclass(frozen=True)
class Names:
    """How many tests or files there are of some kind, and the first few. A hidden one has none."""

    count: int = 0
    first: tuple[str, ...] = ()


@dataclass(frozen=True)
class Diff:
    files: int = 0
    insertions: int = 0
    deletions: int = 0


@dataclass(frozen=True)
class FileChange:
    path: str
    insertions: int
    deletions: int


class Extent(StrEnum):
    FULL = "full"  # every pair passes, of a universe that the config fixed
    BOUNDED = "bounded"  # every pair passes, of those that the ledger's author chose
    PARTIAL = "partial"


@dataclass(frozen=True)
class Flaw:
    """What makes a ledger invalid. `kind` names its wording in `templates/coverage.j2`."""

    place: str  # as in $.checks[3].item; empty for the file as a whole
    kind: str
    found: str = ""
    wanted: str = ""


@dataclass(frozen=True)
class Gap:
    item: str
    dimension: str
    outcome: str  # missing, fail or blocked


@dataclass(frozen=True)
class Coverage:
    extent: Extent
    issue: Issue | None = None
    items: int = 0
    dimensions: int = 0
    missing: int = 0  # this and the next two count pairs
    failing: int = 0
    blocked: int = 0
    gaps: tuple[Gap, ...] = ()  # the first few
    flaws: tuple[Flaw, ...] = ()
    demand: Demand | None = None  # set if the agent can fix what is missing


@dataclass(frozen=True)
class Verification:
    """The result of one run of the checks."""

    verdict: Verdict
    tree: str | None  # the identity of the files that were checked
    head: str | None = None
    runs: tuple[Run, ...] = ()
    findings: tuple[Finding, ...] = ()  # at most 20, the gravest first
    diff: Diff = Diff()  # against the baseline
    base: str | None = None  # the baseline's tree
    files: tuple[FileChange, ...] = ()  # the first few: tests, and then the largest
    reused: bool = False
    coverage: Coverage | None = None
    passed_before: bool = False  # the checks are known to have passed on the baseline
    proved_tests: Names = Names()  # they failed before the work, and pass now
    proved_checks: Names = Names()  # the same, of required files and of commands with no report
    new_failures: Names = Names()
    old_failures: Names = Names()  # they failed before the work too
    flaky: Names = Names()  # they failed, and passed when run again
    removed: Names = Names()  # old tests that still pass, but are gone from the suite
    skipped: Names = Names()  # old tests that still pass, but are now skipped
    edited: Names = Names()  # test files and runner settings that were changed or deleted

    @property
    def proof(self) -> Proof:
        return Proof.TESTS if self.proved_tests.count or self.proved_checks.count else Proof.NONE

    @property
    def failure_output(self) -> str:
        """The output of the first failed check that may be shown."""
        failed = (run for run in self.runs if run.exit_code != 0 and not run.hidden)
        return next((run.output for run in failed if run.output), "")
