"""After a pass: did every test that the baseline ran run again?

Only running the baseline tells for certain, so it is run, in a copy, when a report gives cause.
"""

import os
import re
from asyncio import to_thread
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...supervisor.model.evidence import Finding, Issue
from . import paths
from .junit import Case
from .python_test_names import Written, defined_tests
from .rehearsal import rehearse
from .runner import Result, Runner
from .scripts import Reach, read_text
from .snapshots import Change, Shadow
from .tampering import Guard

REMEMBERED = 8
SELECTS = re.compile(
    r"""::|--deselect|[\s"'](?:-k|-m(?! ?pytest))\b|python_(?:functions|classes)"""
)


class Rolls:
    """The latest reports of passing runs, since a verified tree becomes the next baseline."""

    def __init__(self) -> None:
        self._cases: dict[tuple[str, Path, tuple[str, ...]], list[Case]] = {}

    def get(self, tree: str, runner: Runner) -> list[Case] | None:
        return self._cases.get((tree, runner.cwd, runner.checks.verify))

    def record(self, tree: str, runner: Runner, cases: list[Case]) -> None:
        self._cases[tree, runner.cwd, runner.checks.verify] = cases
        while len(self._cases) > REMEMBERED:
            del self._cases[next(iter(self._cases))]


def reported(results: list[Result]) -> list[Case]:
    return [case for result in results if not result.run.hidden for case in result.cases or ()]


@dataclass(frozen=True)
class RollCall:
    shadow: Shadow
    runner: Runner
    guard: Guard
    reaches: Mapping[str, Reach]
    changes: list[Change]
    written: Written

    async def absentees(self, baseline: str, results: list[Result], rolls: Rolls) -> list[Finding]:
        hidden = [case for result in results if result.run.hidden for case in result.cases or ()]
        if any(case.outcome == "skipped" for case in hidden):
            return [Finding(Issue.TESTS_SKIPPED)]
        now = reported(results)
        if not now or not self.changes:
            return []
        if rolls.get(baseline, self.runner) is None and not await to_thread(self._gives_cause, now):
            return []
        before = await self.of_baseline(baseline, results, rolls)
        selective = any(SELECTS.search(result.settings) for result in results)
        return await to_thread(list, self._compare(before, now, selective))

    async def of_baseline(self, baseline: str, results: list[Result], rolls: Rolls) -> list[Case]:
        before = rolls.get(baseline, self.runner)
        if before is None:
            before = await rehearse(self.shadow, baseline, self.runner, self.reaches, results)
            if before:
                rolls.record(baseline, self.runner, before)
        return before

    def _gives_cause(self, now: list[Case]) -> bool:
        if self.runner.checks.junit or any(case.outcome == "skipped" for case in now):
            return True
        seen = _by_module(now)
        return any(
            names is None or names - seen.get(stem(path), set())
            for path, names in self.written.items()
        )

    def _compare(self, before: list[Case], now: list[Case], selective: bool) -> Iterator[Finding]:
        ran = {case.id for case in now if case.outcome != "skipped"}
        known = {case.id for case in before}
        was_skipped = {case.id for case in before if case.outcome == "skipped"}
        # A module that could not be imported stands for tests that only reading can name.
        unloaded = {c.name for c in before if not c.group and c.outcome == "failed"}
        excused = {case.id for case in now} | was_skipped
        # Cases are counted, since their names may hold a path or a time.
        fewer = Counter(map(family, before)) - Counter(map(family, now))
        for case in before:
            if case.id not in excused and case.name not in unloaded and family(case) in fewer:
                yield Finding(Issue.TESTS_VANISHED, case.id)
        files = {stem(path): path for path in self.written}
        for case in now:
            if case.id in ran or case.id in was_skipped:
                continue
            if (case.id in known and case.group) or not self._may_skip(case, files, bool(before)):
                yield Finding(Issue.TESTS_SKIPPED, case.id)
        seen = _by_module(now)
        unread = {name.rpartition(".")[2] for name in unloaded} if before else seen.keys()
        for module in () if selective else sorted(unread & files.keys()):
            for name in self._defined(files[module]).keys() - seen.get(module, set()):
                yield Finding(Issue.TESTS_VANISHED, f"{files[module]}::{name}")

    def _may_skip(self, case: Case, files: Mapping[str, str], asked: bool) -> bool:
        """For a test that the baseline did not report: it is new, or its own file skips it."""
        place = os.path.relpath(self.runner.cwd / case.skipped_at, self.shadow.root)
        if place in self.guard.files and not (paths.is_test(place) or paths.is_runner_file(place)):
            return False
        modules = (case.group or case.name).split(".")
        path = next((files[name] for name in reversed(modules) if name in files), None)
        if not path:
            return asked or bool(case.skipped_at)
        if not case.group:
            return not asked and "skip" in read_text(self.shadow.root / path)
        return self._defined(path).get(_function(case), True)

    def _defined(self, path: str) -> dict[str, bool]:
        old = next((change.old for change in self.changes if change.path == path), None)
        return defined_tests(
            self.shadow.read(old) if old else (self.shadow.root / path).read_bytes()
        )


def stem(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".py")


def _function(case: Case) -> str:
    return case.name.partition("[")[0]


def family(case: Case) -> tuple[str, str]:
    return case.group, _function(case)


def _by_module(cases: list[Case]) -> dict[str, set[str]]:
    """The functions that were reported, under each part of their dotted group."""
    names: dict[str, set[str]] = {}
    for case in cases:
        for part in case.group.split("."):
            names.setdefault(part, set()).add(_function(case))
    return names
