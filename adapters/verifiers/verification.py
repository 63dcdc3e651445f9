"""One verification, from the first look at the files to the verdict."""

import os
import shutil
import stat
import time
from asyncio import create_task, to_thread
from dataclasses import replace
from glob import iglob
from pathlib import Path
from posixpath import normpath, relpath

from ...supervisor.coverage.ledger import MOST_BYTES
from ...supervisor.coverage.result import against_contract
from ...supervisor.model.enums import Verdict
from ...supervisor.model.evidence import (
    Baseline,
    Coverage,
    Demand,
    Diff,
    Extent,
    Finding,
    Issue,
    Verification,
)
from . import paths
from .baseline_tests import BaselineComparison, ReportCache, TestNames, old_test_names
from .git import GitError
from .runner import Result, Runner, temporary, visible_cases
from .scripts import CommandTrace
from .snapshots import Change, Snapshot, SnapshotStore, signature
from .tampering.check import TamperCheck

MAX_FINDINGS = 20
# The first issue in this order decides. What only casts doubt on a pass follows plain failure.
VERDICTS = {
    Issue.TREE_CHANGED: Verdict.UNVERIFIED,
    Issue.TEST_DELETED: Verdict.NEEDS_REVIEW,
    Issue.TEST_REWRITTEN: Verdict.NEEDS_REVIEW,
    Issue.RUNNER_CHANGED: Verdict.NEEDS_REVIEW,
    Issue.NO_WORKTREE: Verdict.UNVERIFIED,
    Issue.NO_GIT: Verdict.UNVERIFIED,
    Issue.NO_SANDBOX: Verdict.UNVERIFIED,
    Issue.COULD_NOT_START: Verdict.UNVERIFIED,
    Issue.TIMED_OUT: Verdict.UNVERIFIED,
    Issue.TOO_MUCH_OUTPUT: Verdict.UNVERIFIED,
    Issue.OUTPUT_CUT: Verdict.UNVERIFIED,
    Issue.BROKEN_REPORT: Verdict.UNVERIFIED,
    Issue.UNIVERSE_EMPTY: Verdict.UNVERIFIED,
    Issue.UNIVERSE_TOO_LARGE: Verdict.UNVERIFIED,
    Issue.COMMAND_FAILED: Verdict.FAILED,
    Issue.HIDDEN_FAILED: Verdict.FAILED,
    Issue.LEDGER_MISSING: Verdict.FAILED,
    Issue.LEDGER_INVALID: Verdict.FAILED,
    Issue.COVERAGE_GAPS: Verdict.FAILED,
    Issue.NO_FULL_CLAIM: Verdict.FAILED,
    Issue.ARTIFACT_MISSING: Verdict.FAILED,
    Issue.UNCOMMITTED: Verdict.FAILED,
    Issue.NO_COMMIT: Verdict.FAILED,
    Issue.OUTSIDE_PATHS: Verdict.FAILED,
    Issue.NO_REPORT: Verdict.NEEDS_REVIEW,
    Issue.TESTS_SKIPPED: Verdict.NEEDS_REVIEW,
    Issue.TESTS_VANISHED: Verdict.NEEDS_REVIEW,
    Issue.NO_BASELINE: Verdict.UNVERIFIED,
}
_holds_no_settings = paths.named("build dist *.egg-info")  # no test runner looks there


class VerificationRun:
    """`verify` lists the steps. Each adds to `findings`, and only a run with none is verified."""

    def __init__(
        self, store: SnapshotStore, before: Snapshot, runner: Runner, baseline: Baseline | None
    ) -> None:
        self.store, self.runner, self.baseline = store, runner, baseline
        self.before = self.after = before  # the files before and after the commands ran
        self.checks, self.root = runner.checks, store.root
        self.folder = str(runner.cwd.relative_to(self.root))
        self.findings: list[Finding] = []
        self.results: list[Result] = []
        self.changes: list[Change] = []  # since the baseline

    async def verify(self, reports: ReportCache) -> Verification:
        tree, head = self.before.tree, self.before.repository.head
        await to_thread(self._prepare)
        began = time.time_ns()
        # The commands need not wait for the reading: if they change what is read, the run is void.
        reading = create_task(to_thread(self._read_tests))
        try:
            await self._run_commands()
            tampering, names = await reading
        finally:
            reading.cancel()
        self.findings += tampering
        regenerated = await to_thread(self._check_writes, began) if self.results else set()
        diff = await to_thread(self._check_requirements, regenerated)
        coverage = await to_thread(self._check_coverage)
        if self.baseline and not self.findings and self.tampering.enabled:
            self.findings += await BaselineComparison(
                self.store, self.runner, self.tampering, reports, self.results, self.changes, names
            ).findings(self.baseline.tree, tree)
        if not self.findings and (cases := visible_cases(self.results)):
            reports.record(tree, self.runner, cases)
        findings = _gravest(self.findings)
        verdict = VERDICTS[findings[0].issue] if findings else Verdict.VERIFIED
        runs = tuple(result.run for result in self.results)
        return Verification(verdict, tree, head, runs, findings, diff, coverage=coverage)

    def _prepare(self) -> None:
        commands = self.checks.verify + self.checks.hidden
        self.traces = {each: CommandTrace(self.root).follow(each, self.folder) for each in commands}
        files = self.store.files(self.before.tree)
        self.tampering = TamperCheck(self.store, self.checks, self.folder, self.traces, files)
        self.bytecode_cleared = _clear_bytecode(self.root, files, self.before.tracked)
        try:
            if self.baseline:
                self.changes = self.store.changes(self.baseline.tree, self.before.tree)
        except GitError:  # the baseline's snapshot is gone
            self.baseline = None
        if not self.baseline:
            self.findings.append(Finding(Issue.NO_BASELINE))

    def _read_tests(self) -> tuple[list[Finding], TestNames]:
        names = old_test_names(self.root, self.tampering.test_code, self.changes)
        return self.tampering.findings(self.changes), names

    async def _run_commands(self) -> None:
        if self.bytecode_cleared:
            await self._run_with(self.runner)
            return
        async with temporary(self.runner.scratch) as empty:
            await self._run_with(replace(self.runner, env={"PYTHONPYCACHEPREFIX": str(empty)}))

    async def _run_with(self, runner: Runner) -> None:
        """Run the visible commands and then, if they all passed, the hidden ones."""
        for hidden, commands in ((False, self.checks.verify), (True, self.checks.hidden)):
            if any(result.issue for result in self.results):
                return
            for command in commands:
                result = await runner.run(command, self.traces[command], hidden)
                self.results.append(result)
                if result.issue:
                    self.findings.append(Finding(result.issue, result.run.command))
                    if VERDICTS[result.issue] is Verdict.UNVERIFIED:
                        return
        if self.checks.junit and not visible_cases(self.results):
            self.findings.append(Finding(Issue.NO_REPORT, self.checks.junit))

    def _check_writes(self, began: int) -> set[str]:
        """Void the run if a file was edited during it. Return the new files that it regenerated.

        Nothing records who wrote a file, so an output is told from an edit by its path.
        """
        checks, store, tampering = self.checks, self.store, self.tampering
        tracked = self.before.tracked
        reports = filter(None, (checks.junit, checks.coverage and checks.coverage.ledger))
        expected = paths.matcher([*checks.artifacts, *reports], self.folder)
        added = {change.path: change for change in self.changes if not change.old}

        def is_plain_output(path: str) -> bool:
            if path in tracked or paths.is_installed(path) or tampering.protects(path):
                return False
            return self._named_like_output(path, bool(expected(path)))

        self.after = store.snapshot(is_plain_output)
        written = store.changes(self.before.tree, self.after.tree)
        # Source that is generated, such as a version file, is ignored by the user's git.
        wrote_code = any(paths.is_code(change.path) for change in written)
        ignored = store.ignored() - tracked if wrote_code else set()

        def is_output(change: Change) -> bool:
            path = change.path
            if paths.is_installed(path):
                return not change.old
            in_baseline = change.old and path not in added
            if in_baseline and tampering.protects(path) and path not in tampering.built_scripts:
                return False
            generated = path in ignored and not paths.is_test(path)
            return self._named_like_output(path, generated or bool(expected(path)))

        store.exclude_outputs([change for change in written if is_output(change)])
        edited = [change.path for change in written if not is_output(change)]
        # A test that was swapped and put back has the same content, but not the same ctime.
        edited += [path for path in tampering.test_code if self._written_since(path, began)]
        if self.before.repository.head != self.after.repository.head and not edited:
            edited.append("HEAD")
        self.findings += [Finding(Issue.TREE_CHANGED, path) for path in edited]
        rewritten = (path for path in added.keys() - tracked if self._written_since(path, began))
        return {path for path in rewritten if is_output(added[path])}

    def _named_like_output(self, path: str, expected: bool) -> bool:
        untracked = path not in self.before.tracked
        if paths.is_runner_file(path) or paths.is_shared_file(path):
            return untracked and bool(_holds_no_settings(path))
        return expected or (untracked and (not paths.is_code(path) or bool(paths.is_built(path))))

    def _written_since(self, path: str, moment: int) -> bool:
        now = signature(f"{self.root}/{path}")
        return now is not None and now[0] > moment

    def _check_requirements(self, regenerated: set[str]) -> Diff:
        """Check the artifacts, commits and allowed paths. Return the size of the agent's work."""
        checks, store, cwd = self.checks, self.store, self.runner.cwd
        for pattern in checks.artifacts:
            files = (cwd / name for name in iglob(pattern, root_dir=cwd, recursive=True))
            if not any(file.is_file() and file.stat().st_size for file in files):
                self.findings.append(Finding(Issue.ARTIFACT_MISSING, pattern))
        if checks.committed:
            dirty = [c.path for c in store.uncommitted(self.before) if c.path not in regenerated]
            self.findings += [Finding(Issue.UNCOMMITTED, path) for path in dirty]
        if not self.baseline:
            return Diff()
        if checks.new_commit and not store.has_new_commit(self.before, self.baseline.head):
            self.findings.append(Finding(Issue.NO_COMMIT))
        work = [c.path for c in self.changes if c.path not in regenerated and self._is_work(c.path)]
        if checks.paths:
            allowed = paths.matcher(checks.paths, self.folder)
            ledger = checks.coverage and normpath(f"{self.folder}/{checks.coverage.ledger}")
            outside = [path for path in work if path != ledger and not allowed(path)]
            self.findings += [Finding(Issue.OUTSIDE_PATHS, path) for path in outside]
        return store.diff(self.baseline.tree, self.before.tree, set(work))

    def _is_work(self, path: str) -> bool:
        """Whether a changed file is the agent's work, and not an installer's or a run's."""
        if paths.is_installed(path):
            return False
        return path in self.before.tracked or not (
            self.store.is_output(path) or ".egg-info/" in path
        )

    def _check_coverage(self) -> Coverage | None:
        if not (demand := self.checks.coverage):
            return None
        coverage = self._coverage(demand)
        if coverage.issue:
            self.findings.append(Finding(coverage.issue, demand.ledger))
        return coverage

    def _coverage(self, demand: Demand) -> Coverage:
        ledger = normpath(f"{self.folder}/{demand.ledger}")
        # The baseline's files count too, so that deleting a file does not excuse it.
        trees = {self.before.tree, (self.baseline or self.before).tree} if demand.files else ()
        known = {path for tree in trees for path in self.store.files(tree)} - {ledger}
        files: set[str] = set()
        for glob in demand.files:
            matching = filter(paths.matcher([glob], self.folder), known)
            found = [p for p in matching if not (paths.is_installed(p) or paths.is_cache(p))]
            if not found:  # most likely a slip in the config, which must not pass for "all covered"
                return Coverage(Extent.PARTIAL, Issue.UNIVERSE_EMPTY)
            files.update(relpath(f"/{path}", f"/{self.folder}") for path in found)
        return against_contract(demand, files, _read_ledger(self.root, ledger))


def _clear_bytecode(root: Path, files: list[str], tracked: frozenset[str]) -> bool:
    """Delete cached bytecode, which Python runs in place of its source. False if any is left."""
    if any("__pycache__/" in path for path in tracked):
        return False
    folders = {path.rpartition("/")[0] for path in files if path.endswith(".py")}
    caches = list(filter(os.path.lexists, (f"{root}/{folder}/__pycache__" for folder in folders)))
    for cache in caches:
        shutil.rmtree(cache, ignore_errors=True)  # refuses a link
    return not any(map(os.path.lexists, caches))


def _read_ledger(root: Path, path: str) -> bytes | None:
    """We are in no sandbox and quote what we read, so a link may not lead out of the repository."""

    def without_waiting(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NONBLOCK | os.O_NOFOLLOW)

    try:
        real = (root / path).resolve()
        if not real.is_relative_to(root):
            return None
        with open(real, "rb", opener=without_waiting) as file:
            regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            return file.read(MOST_BYTES + 1) if regular else None
    except (OSError, RuntimeError):
        return None


def _gravest(findings: list[Finding]) -> tuple[Finding, ...]:
    order = list(VERDICTS)
    gravest = sorted(dict.fromkeys(findings), key=lambda finding: order.index(finding.issue))
    return tuple(Finding(f.issue, _printable(f.subject)) for f in gravest[:MAX_FINDINGS])


def _printable(subject: str) -> str:
    """The agent chooses the names of files and tests, so they may hold control codes."""
    return "".join(char if char.isprintable() else "?" for char in subject[:300])
