"""One verification, from the first look at the files to the verdict."""

import os
import re
import shutil
import time
from asyncio import to_thread
from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from ...supervisor.model.enums import Verdict
from ...supervisor.model.evidence import (
    MAX_FINDINGS,
    NO_WORK,
    TAMPERING,
    Baseline,
    Checks,
    Coverage,
    Diff,
    Finding,
    Issue,
    Names,
    Verification,
)
from . import causes, environment, paths, requirements
from .comments import only_comments
from .comparison import Comparison
from .git import GitError
from .runner import WHOLE_COMMAND, Result, Runner, temporary
from .snapshots import Change, Snapshot, signature
from .suite import Suite
from .workspace import FAILING, Trial, Workspace, commands, missing_artifacts, traces

MAX_NAMES = 10
NOT_RUN = (
    *(Issue.TREE_CHANGED, Issue.NO_SANDBOX, Issue.COULD_NOT_START, Issue.TIMED_OUT),
    *(Issue.TOO_MUCH_OUTPUT, Issue.OUTPUT_CUT, Issue.BROKEN_REPORT, Issue.NO_ENVIRONMENT),
    *(Issue.NO_NETWORK, Issue.NOT_FETCHED, Issue.NOT_EDITABLE),
    *(Issue.UNIVERSE_EMPTY, Issue.UNIVERSE_TOO_LARGE),
)
NOT_DONE = (
    *(*FAILING, Issue.LEDGER_MISSING, Issue.LEDGER_INVALID, Issue.COVERAGE_GAPS),
    *(Issue.NO_FULL_CLAIM, Issue.ARTIFACT_MISSING, Issue.UNCOMMITTED, Issue.NO_COMMIT),
    *(Issue.OUTSIDE_PATHS, Issue.TEST_NOT_PASSED, Issue.NO_PROOF),
)
# The first issue in this order decides. What only casts doubt on a pass follows plain failure.
VERDICTS = {
    **dict.fromkeys(NOT_RUN, Verdict.UNVERIFIED),
    **dict.fromkeys(NOT_DONE, Verdict.FAILED),
    Issue.STOPPED_EARLY: Verdict.UNVERIFIED,
    **dict.fromkeys((*TAMPERING, Issue.OLD_FAILURES), Verdict.NEEDS_REVIEW),
    **dict.fromkeys((Issue.NO_TESTS, *NO_WORK, Issue.NO_BASELINE), Verdict.UNVERIFIED),
}
_holds_no_settings = paths.named("build dist *.egg-info")  # no test runner looks there


class VerificationRun:
    """`verify` lists the steps. Each adds to `findings`, and only a run with none is verified."""

    def __init__(
        self,
        workspace: Workspace,
        before: Snapshot,
        checks: Checks,
        folder: str,
        baseline: Baseline | None,
    ) -> None:
        self.workspace, self.checks, self.folder = workspace, checks, folder
        self.store, self.baseline = workspace.store, baseline
        self.root = self.place = self.store.root  # `place` is where the commands run
        self.before = self.after = before  # the files before and after the commands ran
        self.findings: list[Finding] = []
        self.results: list[Result] = []
        self.changes: list[Change] = []  # since the baseline
        self.work: list[Change] = []  # those that are not an installer's or a run's
        self.had: Trial | None = None  # how the baseline's run ended
        self.flaky: list[str | None] = []

    async def verify(self, accepted: set[str], accepts: bool, side_by_side: bool) -> Verification:
        """`accepted` holds the old failures that are let be, and is brought up to date.

        `accepts` says that a person has accepted this very tree.
        """
        tree, head = self.before.tree, self.before.repository.head
        await to_thread(self._prepare)
        if self.baseline:
            self.had = await self.workspace.baseline(self.baseline, self.checks, self.folder)
        began = time.time_ns()
        await self._run_commands()
        regenerated = await to_thread(self._check_writes, began) if self.results else set()
        coverage = await to_thread(self._check_requirements, regenerated)
        found = Verification(Verdict.UNVERIFIED, tree, head, coverage=coverage)
        found = await to_thread(self._with_changes, found)
        accepted -= {test for result in self.results for test in result.good}
        if not self._decided():
            found = await self._compare(found, side_by_side)
            proof = bool(found.proved_tests.count or found.proved_checks.count)
            self._check_old_failures(proof, accepted, accepts)
            if not self._decided():
                await to_thread(self._check_work, proof)
        findings = _gravest(self.findings)
        numbered = list(enumerate(self.results))
        return replace(
            found,
            verdict=VERDICTS[findings[0].issue] if findings else Verdict.VERIFIED,
            runs=tuple(result.run for result in self.results),
            findings=findings,
            new_failures=_names(n for at, r in numbered for n in r.names(self._new(at, r))),
            old_failures=_names(n for at, r in numbered for n in r.names(self._old(at, r))),
            flaky=_names(self.flaky),
        )

    def _decided(self) -> bool:
        return any(finding.issue in NOT_RUN + NOT_DONE for finding in self.findings)

    def _prepare(self) -> None:
        try:
            if self.baseline:
                self.changes = self.store.changes(self.baseline.tree, self.before.tree)
        except GitError:  # the baseline's snapshot is gone
            self.baseline = None
        if not self.baseline:
            self.findings.append(Finding(Issue.NO_BASELINE))
        self.traces = traces(self.root, self.folder, self.checks)
        self.suite = Suite(
            self.store, self.checks, self.folder, self.traces, self.before.tree, self.changes
        )
        for path in self.suite.runner_edits():
            self.findings.append(Finding(Issue.RUNNER_CHANGED, path))
        installs = any("install" in trace.text for trace in self.traces.values())
        if self.traces and not installs and environment.is_not_editable(self.root, self.folder):
            self.findings.append(Finding(Issue.NOT_EDITABLE))

    # Running the commands on the work

    async def _run_commands(self) -> None:
        """Run the visible commands and then, if nothing new failed, the hidden ones."""
        async with AsyncExitStack() as stack:
            runner = await self._runner(stack)
            for at, (command, hidden) in enumerate(commands(self.checks)):
                issues = {finding.issue for finding in self.findings}
                if issues.intersection(NOT_RUN) or (hidden and Issue.COMMAND_FAILED in issues):
                    return
                result = await self._run_until_sure(runner, at, command, hidden)
                self.results.append(result)
                if result.issue and (result.issue not in FAILING or self._new(at, result)):
                    self.findings.append(self._explain(at, result, self._new(at, result)))
        if self.checks.junit and not (self._decided() or any(r.cases for r in self.results)):
            self.findings.append(Finding(Issue.NO_REPORT, self.checks.junit))

    async def _runner(self, stack: AsyncExitStack) -> Runner:
        """Use a copy if the run would change the checkout, or needs another checkout's packages."""
        installed = await to_thread(environment.dependencies, self.root, self.folder)
        borrows = any(not (self.root / name).exists() for name in installed)
        makes_files = self.checks.artifacts or self.checks.coverage
        if borrows or (self.had and self.had.writes and not makes_files):
            self.place = await self.workspace.check_out(self.before.tree, self.folder)
        runner = self.workspace.runner(self.checks, self.folder, self.place)
        if await to_thread(_clear_bytecode, self.place, self.suite.files, self.before.tracked):
            return runner
        empty = await stack.enter_async_context(temporary(runner.scratch))
        return replace(runner, env={"PYTHONPYCACHEPREFIX": str(empty)})

    async def _run_until_sure(self, runner: Runner, at: int, command: str, hidden: bool) -> Result:
        """Before the agent is blamed, a test that passed on the baseline has to fail twice."""
        result = await runner.run(command, self.traces[command], hidden)
        for _ in range(2):
            if not (self.had and result.issue in FAILING and (new := self._new(at, result))):
                break
            result = await runner.run(command, self.traces[command], hidden)
            self.flaky += result.names(new & result.good)
            if new & result.failed.keys():
                break
        return result

    def _old(self, at: int, result: Result) -> set[str]:
        if not (self.had and result.issue in FAILING):
            return set()
        return result.failed.keys() & self.had.results[at].failed.keys()

    def _new(self, at: int, result: Result) -> set[str]:
        return result.failed.keys() - self._old(at, result) if result.issue in FAILING else set()

    def _explain(self, at: int, result: Result, tests: set[str]) -> Finding:
        before = self.had.results[at] if self.had else None
        cause = causes.missing_on_machine(self.root, self.suite.files, result, tests, before)
        return cause or Finding(result.issue or Issue.COMMAND_FAILED, result.run.command)

    # Judging a run in which nothing new failed

    async def _compare(self, found: Verification, side_by_side: bool) -> Verification:
        if not (self.baseline and self.had):
            return found
        task = (self.workspace, self.suite, self.checks, self.folder, self.baseline)
        comparison = Comparison(*task, self.before.tree, self.had, Trial(self.results, []))
        await comparison.run(self.place != self.root, side_by_side)
        self.findings += comparison.findings
        self.flaky += comparison.flaky
        edited = self.suite.edited
        return replace(
            found,
            passed_before=not (self.had.missing or any(r.issue for r in self.had.results)),
            proved_tests=_names(t for t in comparison.proved_tests if not t or t not in self.flaky),
            proved_checks=_names(comparison.proved_checks),
            removed=_names(comparison.removed),
            skipped=_names(comparison.skipped),
            edited=_names(None if path in self.suite.hidden else path for path in edited),
        )

    def _check_old_failures(self, proof: bool, accepted: set[str], accepts: bool) -> None:
        for at, result in enumerate(self.results):
            if not (old := self._old(at, result)):
                continue
            # Without single tests, an old failure may hide a new one.
            separable = WHOLE_COMMAND not in old and not result.run.hidden
            if separable and not result.complete and (proof or old <= accepted):
                self.findings.append(Finding(Issue.STOPPED_EARLY, result.run.command))
            elif separable and proof and accepts:
                accepted |= old
            elif separable and proof:
                cases = [result.failed[test] for test in sorted(old - accepted)]
                self.findings += [Finding(Issue.OLD_FAILURES, c.id, c.message) for c in cases]
            elif not (separable and old <= accepted):
                self.findings.append(self._explain(at, result, old - accepted))

    def _check_work(self, proof: bool) -> None:
        """Check that tests ran, that something changed, and that the demanded proof is there."""
        checks, reports = self.checks, [r for r in self.results if r.cases is not None]
        good = {test for result in reports for test in result.passed}
        bad = {test for result in reports for test in result.failed}
        if (reports and not good) or (checks.passes and not reports):
            self.findings.append(Finding(Issue.NO_TESTS))
        for name in checks.passes if reports else ():
            if any(_matching(name, bad)) or not any(_matching(name, good)):
                self.findings.append(Finding(Issue.TEST_NOT_PASSED, name))
        if proof or not self.baseline:
            return
        wants_commit = checks.new_commit or checks.committed
        committed = wants_commit and self.before.repository.head != self.baseline.head
        idle = checks.needs_change and not committed
        if idle and all(only_comments(self.store, change) for change in self.work):
            self.findings.append(Finding(Issue.ONLY_COMMENTS if self.work else Issue.NO_CHANGE))
        elif checks.needs_proof:
            self.findings.append(Finding(Issue.NO_PROOF))

    # Looking at the files after the run

    def _check_writes(self, began: int) -> set[str]:
        """Void the run if a file was edited during it. Return the new files that it regenerated.

        Nothing records who wrote a file, so an output is told from an edit by its path.
        """
        checks, store, suite = self.checks, self.store, self.suite
        tracked = self.before.tracked
        reports = filter(None, (checks.junit, checks.coverage and checks.coverage.ledger))
        expected = paths.matcher([*checks.artifacts, *reports], self.folder)
        added = {change.path: change for change in self.changes if not change.old}

        def is_plain_output(path: str) -> bool:
            if path in tracked or paths.is_installed(path) or suite.protects(path):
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
            if in_baseline and suite.protects(path):
                return False
            generated = path in ignored and not paths.is_test(path)
            return self._named_like_output(path, generated or bool(expected(path)))

        store.exclude_outputs([change for change in written if is_output(change)])
        edited = [change.path for change in written if not is_output(change)]
        # A test that was swapped and put back has the same content, but not the same ctime.
        tests = (path for path in suite.files if paths.is_code(path) and suite.is_test(path))
        edited += [path for path in tests if self._written_since(path, began)]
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

    def _check_requirements(self, regenerated: set[str]) -> Coverage | None:
        """Check the artifacts, commits, paths and ledger."""
        checks, store, now, baseline = self.checks, self.store, self.before, self.baseline
        missing = missing_artifacts(self.place / self.folder, checks.artifacts)
        self.findings += [Finding(Issue.ARTIFACT_MISSING, pattern) for pattern in missing]
        if checks.committed:
            dirty = [c.path for c in store.uncommitted(now) if c.path not in regenerated]
            self.findings += [Finding(Issue.UNCOMMITTED, path) for path in dirty]
        if baseline and checks.new_commit and not store.has_new_commit(now, baseline.head):
            self.findings.append(Finding(Issue.NO_COMMIT))
        self.work = [c for c in self.changes if c.path not in regenerated and self._is_work(c.path)]
        work, start, coverage = [change.path for change in self.work], baseline or now, None
        self.findings += requirements.outside_paths(checks, self.folder, work)
        if demand := checks.coverage:
            trees = {now.tree, start.tree}
            coverage = requirements.coverage(store, demand, self.place, self.folder, trees)
            self.findings += [Finding(coverage.issue, demand.ledger)] if coverage.issue else []
        return coverage

    def _with_changes(self, found: Verification) -> Verification:
        base, work = (self.baseline or self.before).tree, {change.path for change in self.work}
        files = self.store.line_counts(base, self.before.tree, work)
        files.sort(key=lambda f: (not self.suite.protects(f.path), -f.insertions - f.deletions))
        diff = Diff(len(work), sum(f.insertions for f in files), sum(f.deletions for f in files))
        shown = [
            replace(f, path=_printable(f.path)) for f in files if f.path not in self.suite.hidden
        ]
        return replace(found, diff=diff, base=base, files=tuple(shown[:MAX_NAMES]))

    def _is_work(self, path: str) -> bool:
        """Whether a changed file is the agent's work, and not an installer's or a run's."""
        if paths.is_installed(path):
            return False
        return path in self.before.tracked or not (
            self.store.is_output(path) or ".egg-info/" in path
        )


def _clear_bytecode(root: Path, files: list[str], tracked: frozenset[str]) -> bool:
    """Delete cached bytecode, which Python runs in place of its source. False if any is left."""
    if any("__pycache__/" in path for path in tracked):
        return False
    folders = {path.rpartition("/")[0] for path in files if path.endswith(".py")}
    caches = list(filter(os.path.lexists, (f"{root}/{folder}/__pycache__" for folder in folders)))
    for cache in caches:
        shutil.rmtree(cache, ignore_errors=True)  # refuses a link
    return not any(map(os.path.lexists, caches))


def _matching(name: str, tests: Iterable[str]) -> Iterator[str]:
    """A name matches the tests whose ids hold it as whole words, however those are joined."""

    def words(text: str) -> str:
        return " ".join(["", *re.findall(r"[^\s/.:>\[\]]+", re.sub(r"\.py\b", "", text)), ""])

    return (test for test in tests if words(name) in words(test))


def _names(found: Iterable[str | None]) -> Names:
    every = list(found)
    named = [_printable(name) for name in dict.fromkeys(every) if name]
    return Names(len(named) + every.count(None), tuple(named[:MAX_NAMES]))


def _gravest(findings: list[Finding]) -> tuple[Finding, ...]:
    """Every issue keeps a finding, or else accepting the others would waive it unseen."""
    one_each = {finding.issue: finding for finding in reversed(findings)}.values()
    kept, order = list(dict.fromkeys([*one_each, *findings]))[:MAX_FINDINGS], list(VERDICTS)
    return tuple(
        Finding(each.issue, _printable(each.subject), _printable(" ".join(each.detail.split())))
        for each in sorted(kept, key=lambda finding: order.index(finding.issue))
    )


def _printable(subject: str) -> str:
    """The agent chooses the names of files and tests, so they may hold control codes."""
    return "".join(char if char.isprintable() else "?" for char in subject[:300])
