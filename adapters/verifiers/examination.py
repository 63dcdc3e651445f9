"""One verification, from the first look at the files to the verdict."""

import time
from asyncio import create_task, to_thread
from dataclasses import replace
from pathlib import Path

from ...supervisor.model.evidence import (
    Baseline,
    Checks,
    Coverage,
    Diff,
    Finding,
    Issue,
    Verification,
)
from . import ledger, leftovers, paths, requirements
from .git import GitError
from .missing_tests import RollCall, Rolls, reported
from .old_tests import OldTests
from .python_test_names import Written, written_tests
from .runner import Result, Runner, temporary
from .scripts import Reach
from .snapshots import Change, Shadow, Snapshot
from .tampering import Guard
from .verdicts import UNKNOWN, conclude


class Examination:
    def __init__(
        self, shadow: Shadow, before: Snapshot, runner: Runner, baseline: Baseline | None
    ) -> None:
        self.shadow, self.before, self.runner, self.baseline = shadow, before, runner, baseline
        self.checks: Checks = runner.checks
        self.root: Path = shadow.root
        self.folder = str(runner.cwd.relative_to(self.root))
        self.findings: list[Finding] = []
        self.results: list[Result] = []
        self.changes: list[Change] = []
        self.after, self.diff = before, Diff()
        self.coverage: Coverage | None = None

    async def verdict(self, rolls: Rolls) -> Verification:
        await to_thread(self._look)
        began = time.time_ns()
        # The run need not wait for this: if it changes what is read, it is void anyway.
        reading = create_task(to_thread(self._read))
        try:
            await self._run_commands()
            tampering, written = await reading
        finally:
            reading.cancel()
        self.findings += tampering
        await to_thread(self._look_again, began)
        if self.baseline and not self.findings and self.checks.protect != ():
            call = RollCall(
                self.shadow, self.runner, self.guard, self.reaches, self.changes, written
            )
            self.findings += await call.absentees(self.baseline.tree, self.results, rolls)
            if not self.findings:
                old = OldTests(call, self.results)
                self.findings += await old.propped_up(self.baseline.tree, self.before.tree, rolls)
        if not self.findings and (cases := reported(self.results)):
            rolls.record(self.before.tree, self.runner, cases)
        verdict, findings = conclude(self.findings)
        runs = tuple(result.run for result in self.results)
        head = self.before.repository.head
        return Verification(
            verdict, self.before.tree, head, runs, findings, self.diff, coverage=self.coverage
        )

    def _look(self) -> None:
        commands = self.checks.verify + self.checks.hidden
        self.reaches = {each: Reach(self.root).follow(each, self.folder) for each in commands}
        files = self.shadow.files(self.before.tree)
        self.guard = Guard(self.shadow, self.checks, self.folder, self.reaches, files)
        self.fresh = leftovers.clear_bytecode(self.root, files, self.before.tracked)
        try:
            if self.baseline:
                self.changes = self.shadow.changes(self.baseline.tree, self.before.tree)
        except GitError:
            self.baseline = None
        if not self.baseline:
            self.findings.append(Finding(Issue.NO_BASELINE))

    def _read(self) -> tuple[list[Finding], Written]:
        written = written_tests(self.root, self.guard.test_code, self.changes)
        return self.guard.findings(self.changes), written

    async def _run_commands(self) -> None:
        if self.fresh:
            await self._run_with(self.runner)
            return
        async with temporary(self.runner.scratch) as empty:
            await self._run_with(replace(self.runner, env={"PYTHONPYCACHEPREFIX": str(empty)}))

    async def _run_with(self, runner: Runner) -> None:
        for hidden, commands in ((False, self.checks.verify), (True, self.checks.hidden)):
            if any(result.finding for result in self.results):
                return
            for command in commands:
                result = await runner.run(command, self.reaches[command], hidden)
                self.results.append(result)
                if result.finding:
                    self.findings.append(result.finding)
                    if result.finding.issue in UNKNOWN:
                        return
        visible = (result for result in self.results if not result.run.hidden)
        if self.checks.junit and not any(result.cases for result in visible):
            self.findings.append(Finding(Issue.NO_REPORT, self.checks.junit))

    def _look_again(self, began: int) -> None:
        checks, shadow, before = self.checks, self.shadow, self.before
        rewritten = self._sort_writes(began) if self.results else set()
        self.findings += requirements.missing_artifacts(checks, self.runner.cwd)
        self._weigh_ledger()
        if checks.committed:
            dirty = requirements.uncommitted(shadow, before)
            self.findings += [finding for finding in dirty if finding.subject not in rewritten]
        if not self.baseline:
            return
        if checks.new_commit and not requirements.has_new_commit(
            shadow, before, self.baseline.head
        ):
            self.findings.append(Finding(Issue.NO_COMMIT))
        work = [c for c in self.changes if not paths.is_installed(c.path)]
        work = [c for c in work if c.path not in rewritten and not self._left_by_a_run(c)]
        asked_for = checks.coverage and ledger.ledger_path(checks.coverage, self.folder)
        unasked = [change for change in work if change.path != asked_for]
        self.findings += requirements.outside_paths(checks, self.folder, unasked)
        self.diff = requirements.measure(shadow, self.baseline.tree, before.tree, work)

    def _weigh_ledger(self) -> None:
        if demand := self.checks.coverage:
            trees = {self.before.tree, (self.baseline or self.before).tree}
            self.coverage = ledger.examine(demand, self.shadow, self.folder, trees)
            if self.coverage.issue:
                self.findings.append(Finding(self.coverage.issue, demand.ledger))

    def _left_by_a_run(self, change: Change) -> bool:
        if change.path in self.before.tracked:
            return False
        return self.shadow.is_output(change.path) or ".egg-info/" in change.path

    def _sort_writes(self, began: int) -> set[str]:
        """Voids the run if it was disturbed. Returns the agent's files that it wrote anew."""
        report = [self.checks.junit] if self.checks.junit else []
        report += [self.checks.coverage.ledger] if self.checks.coverage else []
        expected = paths.matcher([*self.checks.artifacts, *report], self.folder)
        added = {change.path: change for change in self.changes if not change.old}

        def is_plain_output(path: str) -> bool:
            """Known by its name alone, as a log is."""
            if path in self.before.tracked or paths.is_installed(path) or self.guard.covers(path):
                return False
            return leftovers.is_output(
                Change(path, None, None, "", ""), self.before, expected, False
            )

        self.after = after = self.shadow.snapshot(is_plain_output)
        written = self.shadow.changes(self.before.tree, after.tree)
        # Source that is generated, such as a version file, is ignored by the user's git.
        generated = any(paths.is_code(change.path) for change in written)
        ignored = set(self.shadow.ignored()) - self.before.tracked if generated else set()

        def expected_or_ignored(path: str) -> bool:
            return bool(expected(path)) or (path in ignored and not paths.is_test(path))

        def is_output(change: Change) -> bool:
            guarded = change.old and change.path not in added and self.guard.covers(change.path)
            guarded = guarded and change.path not in self.guard.built_scripts
            return leftovers.is_output(change, self.before, expected_or_ignored, bool(guarded))

        self.shadow.disown([change for change in written if is_output(change)])
        edited = [change.path for change in written if not is_output(change)]
        # A test that was swapped and put back has the same content, but not the same ctime.
        edited += leftovers.written_since(self.root, self.guard.test_code, began)
        if self.before.repository.head != after.repository.head and not edited:
            edited.append("HEAD")
        self.findings += [Finding(Issue.TREE_CHANGED, path) for path in edited]
        again = leftovers.written_since(self.root, added.keys() - self.before.tracked, began)
        return {path for path in again if is_output(added[path])}
