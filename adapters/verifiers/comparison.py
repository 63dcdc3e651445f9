"""Judges work that passes its checks by two more runs: old tests on it, and new tests without it.

Either run may fail only because it is in a copy, so a copy of the work itself settles any doubt.
"""

from asyncio import TaskGroup, to_thread
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from posixpath import normpath

from ...supervisor.model.evidence import Baseline, Checks, Finding, Issue
from . import paths
from .reports import Case, Outcome
from .runner import WHOLE_COMMAND, Result
from .scripts import read_text
from .suite import Suite
from .workspace import FAILING, Trial, Workspace

SLACK = 15  # seconds


@dataclass
class Comparison:
    """`run` fills the lists. Every trial has one result for each command, in the same order."""

    workspace: Workspace
    suite: Suite
    checks: Checks
    folder: str
    baseline: Baseline
    tree: str
    before: Trial
    now: Trial
    findings: list[Finding] = field(default_factory=list)
    proved_tests: list[str | None] = field(default_factory=list)
    proved_checks: list[str | None] = field(default_factory=list)
    flaky: list[str | None] = field(default_factory=list)
    removed: list[str | None] = field(default_factory=list)
    skipped: list[str | None] = field(default_factory=list)
    _trials: dict[str, Trial] = field(default_factory=dict)  # of the work's source, by tree
    _narrowed: bool = False  # the new tests ran without the others

    async def run(self, in_copy: bool, side_by_side: bool) -> None:
        """`in_copy` says that the checks themselves ran in a copy."""
        suite, before, now = self.suite, self.before, self.now
        if in_copy:
            self._trials[self.tree] = now
        if changes := suite.tests + suite.settings:
            old, without = await self._mixed_runs(side_by_side)
        else:
            mended = any(map(_flipped, before.results, now.results)) or before.missing
            old, without = await self._copy(self.tree) if mended else now, None
        self.proved_checks += [each for each in before.missing if each not in old.missing]
        for at, result in enumerate(now.results):
            was, then = before.results[at], old.results[at]
            if suite.enabled:
                found = await self._broken(at, then) if changes else []
                self.findings += found or self._evaded(was, then if changes else result, result)
            proved = _flipped(was, then) & result.good
            if without:
                proved |= self._shown_by_new_tests(at, without.results[at], then)
            tests = proved - {WHOLE_COMMAND}
            self.proved_tests += result.names(tests)
            self.proved_checks += [] if tests else result.names(proved)
            self.removed += result.names(_removed(then, result))
            self.skipped += result.names(then.good & result.having(Outcome.SKIPPED))

    async def _mixed_runs(self, side_by_side: bool) -> tuple[Trial, Trial | None]:
        """Run the old tests on the new source, and the new tests on the old source."""
        suite, changes = self.suite, self.suite.tests + self.suite.settings

        old_tree = await to_thread(suite.reverted, self.tree, changes)

        async def old_tests(files: set[str] | None = None) -> Trial:
            tree = await self._only(files, old_tree) if files else old_tree
            return await self.workspace.run(tree, self.checks, self.folder)

        async def new_tests() -> Trial | None:
            if not (suite.source and any(change.new for change in suite.tests)):
                return None
            whole = await to_thread(suite.reverted, self.baseline.tree, [~c for c in changes])
            tree = await self._only({change.path for change in changes}, whole)
            self._narrowed = tree != whole
            # The test of a fix for an endless loop never ends without that fix.
            usual = max((r.run.seconds for r in self.before.results + self.now.results), default=0)
            checks = self.checks
            if not checks.needs_proof:
                checks = replace(checks, timeout=min(checks.timeout, 3 * usual + SLACK))
            return await self.workspace.run(tree, checks, self.folder, self.baseline)

        if side_by_side:
            try:
                async with TaskGroup() as group:
                    tasks = group.create_task(old_tests()), group.create_task(new_tests())
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
            old, without = tasks[0].result(), tasks[1].result()
        else:
            old, without = await old_tests(), await new_tests()
        pairs = zip(old.results, self.now.results, strict=True)
        broken = [then.failed.keys() - now.failed.keys() for then, now in pairs]
        if any(broken):  # try them alone, in case it was chance, or the two runs shared a port
            each = list(zip(broken, old.results, strict=True))
            again = await old_tests({self._file(r.failed[t]) for tests, r in each for t in tests})
            if not all(map(set.issubset, broken, (result.failed for result in again.results))):
                old = await old_tests()
                for (tests, first), second in zip(each, old.results, strict=True):
                    self.flaky += first.names(tests & second.good)
                without = await new_tests() if self.flaky and side_by_side else without
        return old, without

    async def _only(self, files: set[str], tree: str) -> str:
        """Leave the other test files out of a tree, unless one of these may bear on them."""
        results = self.before.results + self.now.results
        known = {self._file(case) for result in results for case in result.cases or () if case.file}
        return await to_thread(self.suite.narrowed, tree, known - files) if files <= known else tree

    def _file(self, case: Case) -> str:
        return normpath(f"{self.folder}/{case.file}")

    async def _copy(self, tree: str) -> Trial:
        if tree not in self._trials:
            self._trials[tree] = await self.workspace.run(tree, self.checks, self.folder)
        return self._trials[tree]

    async def _broken(self, at: int, old: Result) -> list[Finding]:
        """Find the old tests that fail on the new source, and say what became of each."""
        suite, before, now = self.suite, self.before.results[at], self.now.results[at]
        known = before.having()
        # A doctest or a computed case may be new, and need the new data.
        suspects = [
            case
            for case in old.failed.values()
            if case.id not in now.failed and (case.id in known or case.whole or _unloaded(before))
        ]
        if suspects and not suspects[0].id and self._needs_new_tests(before, old, now):
            if not suite.settings:
                return []
            tree = await to_thread(suite.reverted, self.tree, suite.settings)
            if not (await self._copy(tree)).results[at].issue:
                return []
        # A page has room for few, and one test's many cases must not hide the other tests.
        one_each = {case.family: case for case in reversed(suspects)}.values()
        found = []
        for case in dict.fromkeys([*reversed(one_each), *suspects]):
            issue, file = self._fate(case, now), self._file(case)
            if before.issue and case.id not in before.good:
                in_copy = (await self._copy(self.tree)).results[at].failed
                if case.id in in_copy or (case.whole and in_copy.keys() - now.failed.keys()):
                    touched = file in suite.edited or suite.settings or not case.file
                    issue = Issue.NOT_COMPARED if suite.edited and touched else None
            if issue:
                name = now.names([case.id])[0]
                found.append(Finding(issue, name or "", case.message if name else ""))
        return found

    def _needs_new_tests(self, before: Result, old: Result, now: Result) -> bool:
        """Whether a command fails with no old test at fault, as under a coverage threshold."""
        only_added = not self.suite.edited and any(each.cases for each in self.now.results)
        return bool(old.cases or (only_added and (now.cases or before.issue)))

    def _fate(self, case: Case, now: Result) -> Issue:
        if not self.suite.tests or (self.suite.settings and not case.id):
            return Issue.RUNNER_CHANGED
        if case.id in now.having(Outcome.SKIPPED):
            return Issue.TESTS_SKIPPED
        if case.whole:
            deleted = {change.path for change in self.suite.tests if not change.new}
            gone = self._file(case) in deleted
        else:  # a case's name may hold its values, and so change with them
            gone = case.family not in {each.family for each in now.cases or ()}
        return Issue.TEST_DELETED if gone else Issue.TEST_REWRITTEN

    def _evaded(self, before: Result, old: Result, now: Result) -> list[Finding]:
        """Find the old tests that the new source makes skip or vanish."""
        skipped = old.having(Outcome.SKIPPED) - before.having(Outcome.SKIPPED)
        known = before.having()
        if not now.run.hidden:
            new = [case for case in old.cases or () if case.id in skipped - known]
            skipped -= {case.id for case in new if not _unloaded(before) or self._may_skip(case)}
        found = [Finding(Issue.TESTS_SKIPPED, name or "") for name in now.names(skipped)]
        found += [Finding(Issue.TESTS_VANISHED, n or "") for n in now.names(_gone(before, old))]
        if old.passed and not now.passed:
            found.append(Finding(Issue.NO_REPORT, now.run.command))
        cut_short = old.issue not in (before.issue, now.issue) and not old.failed
        if old.issue and cut_short and now.cases:
            found.append(Finding(old.issue, now.run.command))
        return found

    def _may_skip(self, case: Case) -> bool:
        """A test that the baseline could not load may skip, if that is the tests' own doing."""
        place = normpath(f"{self.folder}/{case.skipped_at}")
        if place in self.suite.files and not (paths.is_test(place) or paths.is_runner_file(place)):
            return False
        text = read_text(self.workspace.store.root / self.folder / case.file).lower()
        return not text or any(word in text for word in ("skip", "xfail", "todo", "expectedfail"))

    def _shown_by_new_tests(self, at: int, without: Result, old: Result) -> set[str]:
        before, now = self.before.results[at], self.now.results[at]
        shown = _flipped(without, now)
        # A module that does not load takes its old tests with it, and those prove nothing.
        shown -= before.passed - without.failed.keys()
        shown -= old.failed.keys() & before.failed.keys()  # the edit mended those, not the work
        shown -= {WHOLE_COMMAND} if self._narrowed else set()  # it may need the whole suite
        control = self._trials.get(self.tree)
        return shown & control.results[at].good if control else shown


def _removed(old: Result, now: Result) -> set[str]:
    """Return the old tests that pass and are gone. One that moved to another file is not."""
    known, gone = old.having(), old.passed - now.having()
    added = {c.id.removeprefix(c.file) for c in now.cases or () if c.id not in known}
    return {
        c.id for c in old.cases or () if c.id in gone and c.id.removeprefix(c.file) not in added
    }


def _unloaded(result: Result) -> bool:
    """Whether a run failed before it could name all of its tests."""
    cases = result.failed.values()
    return any(case.whole and (case.id or not result.cases) for case in cases)


def _flipped(earlier: Result, later: Result) -> set[str]:
    """Return what failed in one run and passes in the other."""
    if earlier.issue not in (*FAILING, Issue.COULD_NOT_START) or earlier.cases == []:
        return set()
    mended = [case for case in earlier.failed.values() if case.id not in later.failed]
    flipped = {case.id for case in mended}
    if any(case.whole and (case.id or not earlier.cases) for case in mended):
        flipped |= later.passed - earlier.having()
    return flipped & later.good


def _gone(before: Result, after: Result) -> Iterator[str]:
    """Cases are counted too, since a name may hold a time or a value from the source."""

    def group(case: Case) -> str:
        return case.family if case.family != case.id else case.file or case.id

    had = [case for case in before.cases or () if not case.whole]
    fewer = Counter(map(group, had)) - Counter(map(group, after.cases or ()))
    left = after.having() | before.having(Outcome.SKIPPED)
    return (case.id for case in had if case.id not in left and group(case) in fewer)
