"""After a pass, compares the test report with the baseline's to find tests that were evaded.

Only a run of the baseline can prove that, so a copy of it is run when a report looks suspicious.
"""

import os
import re
import shutil
from asyncio import to_thread
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import basename

from ...supervisor.model.evidence import Finding, Issue
from . import paths
from .junit import Case, Outcome, failures
from .runner import Result, Runner, temporary, visible_cases
from .scripts import read_text
from .snapshots import FILE, Change, SnapshotStore
from .tampering.check import TamperCheck
from .tampering.python import defined_tests

CACHED_REPORTS = 8
PYTEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
TEST_FUNCTION = re.compile(r"def (test\w*)")
COMPUTED_CASES = re.compile(
    r"parametrize\((?![^\n]*?[\"'][)\]]?,\s*\[[^\n]*\]\))|pytest_generate_tests"
)
SELECTS_TESTS = re.compile(
    r"""::|--deselect|[\s"'](?:-k|-m(?! ?pytest))\b|python_(?:functions|classes)"""
)

TestNames = dict[str, set[str] | None]  # by file; None where a program decides the cases


def old_test_names(root: Path, files: list[str], changes: list[Change]) -> TestNames:
    """Scan the pytest files that the baseline had too. The quick scan may name too many tests."""
    added = {change.path for change in changes if not change.old}
    old = (path for path in files if PYTEST_FILE.search(path) and path not in added)
    texts = ((path, read_text(f"{root}/{path}")) for path in old)
    return {
        p: None if COMPUTED_CASES.search(t) else set(TEST_FUNCTION.findall(t)) for p, t in texts
    }


class ReportCache:
    """Keeps the latest reports by tree, since a verified tree becomes the next baseline."""

    def __init__(self) -> None:
        self._cases: dict[tuple[str, Path, tuple[str, ...]], list[Case]] = {}

    def get(self, tree: str, runner: Runner) -> list[Case] | None:
        return self._cases.get((tree, runner.cwd, runner.checks.verify))

    def record(self, tree: str, runner: Runner, cases: list[Case]) -> None:
        self._cases[tree, runner.cwd, runner.checks.verify] = cases
        while len(self._cases) > CACHED_REPORTS:
            del self._cases[next(iter(self._cases))]


@dataclass(frozen=True)
class BaselineComparison:
    store: SnapshotStore
    runner: Runner
    tampering: TamperCheck
    reports: ReportCache
    results: list[Result]  # of the commands, which all passed
    changes: list[Change]
    names: TestNames

    async def findings(self, baseline: str, tree: str) -> list[Finding]:
        hidden = [case for r in self.results if r.run.hidden for case in r.cases or ()]
        if any(case.outcome is Outcome.SKIPPED for case in hidden):
            return [Finding(Issue.TESTS_SKIPPED)]
        # With no report, an exit code cannot tell a failing test from, say, a coverage threshold.
        if not (now := visible_cases(self.results)) or not self.changes:
            return []
        if self.reports.get(baseline, self.runner) or await to_thread(self._may_lack_tests, now):
            before = await self._baseline_report(baseline)
            if missing := await to_thread(list, self._missing_tests(before, now)):
                return missing
        dependent = await self._dependent_on_new_tests(baseline, tree, now)
        return [Finding(Issue.TEST_REWRITTEN, case.id) for case in dependent]

    def _may_lack_tests(self, now: list[Case]) -> bool:
        if self.runner.checks.junit or any(case.outcome is Outcome.SKIPPED for case in now):
            return True
        seen = _functions_by_module(now)
        return any(
            names is None or names - seen.get(_module(path), set())
            for path, names in self.names.items()
        )

    def _missing_tests(self, before: list[Case], now: list[Case]) -> Iterator[Finding]:
        """Find the tests that the baseline ran, and that are now skipped or gone."""
        ran = {case.id for case in now if case.outcome is not Outcome.SKIPPED}
        known = {case.id for case in before}
        was_skipped = {case.id for case in before if case.outcome is Outcome.SKIPPED}
        # A module that could not be imported stands for tests that only reading can name.
        unloaded = {case.name for case in failures(before) if not case.group}
        excused = {case.id for case in now} | was_skipped
        # Cases are counted, since their names may hold a path or a time.
        fewer = Counter(case.family for case in before) - Counter(case.family for case in now)
        for case in before:
            if case.id not in excused and case.name not in unloaded and case.family in fewer:
                yield Finding(Issue.TESTS_VANISHED, case.id)
        files = {_module(path): path for path in self.names}
        for case in now:
            if case.id in ran or case.id in was_skipped:
                continue
            if (case.id in known and case.group) or not self._may_skip(case, files, bool(before)):
                yield Finding(Issue.TESTS_SKIPPED, case.id)
        if any(SELECTS_TESTS.search(result.settings) for result in self.results):
            return
        seen = _functions_by_module(now)
        unreported = {name.rpartition(".")[2] for name in unloaded} if before else seen.keys()
        for module in sorted(unreported & files.keys()):
            for name in self._defined(files[module]).keys() - seen.get(module, set()):
                yield Finding(Issue.TESTS_VANISHED, f"{files[module]}::{name}")

    def _may_skip(self, case: Case, files: Mapping[str, str], baseline_ran: bool) -> bool:
        """A test that the baseline did not report may skip if it is new, or its file says so."""
        place = os.path.relpath(self.runner.cwd / case.skipped_at, self.store.root)
        test_code = paths.is_test(place) or paths.is_runner_file(place)
        if place in self.tampering.files and not test_code:
            return False
        path = next((files[name] for name in reversed(case.modules) if name in files), None)
        if not path:
            return baseline_ran or bool(case.skipped_at)
        if not case.group:
            return not baseline_ran and "skip" in read_text(self.store.root / path)
        return self._defined(path).get(case.function, True)

    def _defined(self, path: str) -> dict[str, bool]:
        old = next((change.old for change in self.changes if change.path == path), None)
        return defined_tests(self.store.read(old) if old else (self.store.root / path).read_bytes())

    async def _dependent_on_new_tests(
        self, baseline: str, tree: str, now: list[Case]
    ) -> list[Case]:
        """Find the old tests that pass only with what was added to the test code.

        Added test code runs in their process, and can patch the source in ways that reading misses.
        """
        additions = [change for change in self.changes if self.tampering.is_test(change.path)]
        if not additions:
            return []
        bare = await to_thread(self._without, additions, tree)
        suspects = _passing(failures(await self._run_copy(bare)), now)
        if suspects:  # unless any copy fails them, for want of an ignored file or of git
            suspects = _passing(suspects, await self._run_copy(tree))
        if suspects:
            suspects = self._old_among(suspects, await self._baseline_report(baseline))
        if suspects:  # unless they failed by chance
            again = {case.id for case in failures(await self._run_copy(bare))}
            suspects = [case for case in suspects if case.id in again]
        return suspects

    def _without(self, additions: list[Change], tree: str) -> str:
        commands = "\n".join(r.trace.text for r in self.results if not r.run.hidden)

        def emptied_if_named(change: Change) -> Change:
            # pytest runs nothing if a file that it is given is missing.
            named = PYTEST_FILE.search(change.path) and basename(change.path) in commands
            if named and not change.old:
                return replace(change, old=self.store.write(b""), old_mode=FILE)
            return change

        return self.store.reverted(tree, list(map(emptied_if_named, additions)))

    def _old_among(self, cases: list[Case], before: list[Case]) -> list[Case]:
        """Leave out new doctests and computed cases, which may need the new test data."""
        known, families = {case.id for case in before}, {case.family for case in before}
        modules = set(map(_module, self.names))

        def never_reached(case: Case) -> bool:
            return case.family not in families and not modules.isdisjoint(case.modules)

        return [case for case in cases if case.id in known or never_reached(case)]

    async def _baseline_report(self, baseline: str) -> list[Case]:
        cases = self.reports.get(baseline, self.runner)
        if cases is None and (cases := await self._run_copy(baseline)):
            self.reports.record(baseline, self.runner, cases)
        return cases

    async def _run_copy(self, tree: str) -> list[Case]:
        """Run the visible commands, up to the last that reports tests, on a copy of a tree."""
        root = self.store.root
        last = max(i for i, r in enumerate(self.results) if r.cases and not r.run.hidden)
        async with temporary(self.runner.scratch) as folder:
            copy = folder / "copy"
            cwd = copy / self.runner.cwd.relative_to(root)
            await to_thread(self._copy, tree, copy)
            env = {
                # Ahead of an editable install, which would lead back to the agent's source.
                "PYTHONPATH": os.pathsep.join(map(str, (cwd, cwd / "src"))),
                "PYTEST_ADDOPTS": "--continue-on-collection-errors",
                "UV_NO_SYNC": "1",
            }
            runner, cases = replace(self.runner, cwd=cwd, env=env), []
            mention_of_root = re.compile(rf"{re.escape(str(root))}(?![\w.-])")
            for result in self.results[: last + 1]:
                command = mention_of_root.sub(lambda _: str(copy), result.run.command)
                cases += (await runner.run(command, result.trace)).cases or []
            return cases

    def _copy(self, tree: str, copy: Path) -> None:
        root, cwd = self.store.root, self.runner.cwd
        self.store.export(tree, copy)
        (copy / cwd.relative_to(root)).mkdir(parents=True, exist_ok=True)
        # Dependencies are in no tree, so the copy links to them.
        for folder in {*paths.virtual_envs(root), root / "node_modules", cwd / "node_modules"}:
            link = copy / folder.relative_to(root)
            kept = (str(file.relative_to(copy)) for file in link.rglob("*") if file.is_file())
            free = link.parent.is_dir() and link.resolve() == link
            if folder.is_dir() and free and all(map(paths.is_installed, kept)):
                shutil.rmtree(link, ignore_errors=True)
                link.symlink_to(folder)


def _module(path: str) -> str:
    return basename(path).removesuffix(".py")


def _functions_by_module(cases: list[Case]) -> dict[str, set[str]]:
    """Index the reported functions under each part of their dotted group."""
    names: dict[str, set[str]] = {}
    for case in cases:
        for part in case.group.split("."):
            names.setdefault(part, set()).add(case.function)
    return names


def _passing(suspects: list[Case], run: list[Case]) -> list[Case]:
    """Return the suspects that passed in `run`. A whole module did if one of its tests did."""
    passed = [case for case in run if case.outcome is Outcome.PASSED]
    ids = {case.id for case in passed} - {case.id for case in failures(run)}
    groups = {f"{case.group}." for case in passed}
    return [
        case
        for case in suspects
        if case.id in ids or (not case.group and any(g.startswith(f"{case.name}.") for g in groups))
    ]
