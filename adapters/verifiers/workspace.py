"""Runs a contract's commands on any snapshot of one repository, and remembers the baselines'."""

from asyncio import Lock, to_thread
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from glob import iglob
from pathlib import Path

from ...supervisor.model.evidence import Baseline, Checks, Issue
from . import environment, paths
from .copies import Copy
from .git import read_repository
from .reports import Outcome, failures
from .runner import Result, Runner
from .scripts import CommandTrace
from .snapshots import SnapshotStore

REMEMBERED = 8
FAILING = (Issue.COMMAND_FAILED, Issue.HIDDEN_FAILED)


@dataclass(frozen=True)
class Trial:
    """One run of all the commands in a copy: first the visible ones, then the hidden."""

    results: list[Result]
    missing: list[str]  # artifacts, and the ledger
    writes: bool = False  # the tests change files, ignored ones too


def commands(checks: Checks) -> list[tuple[str, bool]]:
    return [(each, False) for each in checks.verify] + [(each, True) for each in checks.hidden]


def traces(root: Path, folder: str, checks: Checks) -> Mapping[str, CommandTrace]:
    return {each: CommandTrace(root).follow(each, folder) for each, _ in commands(checks)}


def missing_artifacts(cwd: Path, patterns: tuple[str, ...]) -> list[str]:
    def found(pattern: str) -> bool:
        files = (cwd / name for name in iglob(pattern, root_dir=cwd, recursive=True))
        return any(file.is_file() and file.stat().st_size for file in files)

    return [pattern for pattern in patterns if not found(pattern)]


class Workspace:
    """Has one copy for the baseline's source and one for the work's. Hold `lock` to use them."""

    def __init__(self, store: SnapshotStore, home: Path, runner: Callable[..., Runner]) -> None:
        self.store, self._runner = store, runner
        self.lock, self.used_at = Lock(), 0.0
        self._before, self._after = Copy(store, home / "before"), Copy(store, home / "after")
        self._baselines: dict[tuple[str, str, Checks], tuple[Baseline, Trial]] = {}

    def runner(self, checks: Checks, folder: str, place: Path) -> Runner:
        return self._runner(checks=checks, root=self.store.root, folder=folder, place=place)

    def has_run(self, baseline: Baseline, checks: Checks, folder: str) -> bool:
        return self._baselines.get((baseline.tree, folder, checks), (None,))[0] == baseline

    async def baseline(self, baseline: Baseline, checks: Checks, folder: str) -> Trial:
        """Run the baseline, unless the same files have passed before."""
        key = (baseline.tree, folder, checks)
        taken, trial = self._baselines.get(key, (None, None))
        if trial and taken == baseline:
            return trial
        if trial and not (trial.missing or any(result.issue for result in trial.results)):
            await self.check_out(baseline.tree, folder, baseline)  # for its ignored files
        else:
            trial = await self._run_baseline(baseline, checks, folder)
        # The agent may yet install what is missing, and that alone is no proof of work.
        if not any(r.issue in (Issue.COULD_NOT_START, Issue.NO_SANDBOX) for r in trial.results):
            self._baselines[key] = baseline, trial
            while len(self._baselines) > REMEMBERED:
                del self._baselines[next(iter(self._baselines))]
        return trial

    async def _run_baseline(self, baseline: Baseline, checks: Checks, folder: str) -> Trial:
        """Only what fails twice counts as a failure that the baseline had."""
        trial = await self.run(baseline.tree, checks, folder, baseline)
        if any(result.passed for result in trial.results):
            expected = paths.matcher(filter(None, [checks.junit]), folder)
            written = await to_thread(self._before.written)
            trial = replace(trial, writes=not all(map(expected, written)))
        if any(result.issue in FAILING for result in trial.results):
            again = await self.run(baseline.tree, checks, folder, baseline)
            trial = replace(trial, results=list(map(_lasting, trial.results, again.results)))
        return trial

    async def check_out(self, tree: str, folder: str, source: Baseline | None = None) -> Path:
        """Put a tree in a copy. `source` names the baseline if the tree has that one's source."""
        copy, root = self._before if source else self._after, self.store.root

        def work() -> None:
            repository = read_repository(root)
            if source:
                repository = replace(repository, head=source.head)
            copy.check_out(tree, repository, environment.dependencies(root, folder), source)
            (copy.path / folder).mkdir(parents=True, exist_ok=True)

        await to_thread(work)
        return copy.path

    async def run(
        self, tree: str, checks: Checks, folder: str, source: Baseline | None = None
    ) -> Trial:
        place = await self.check_out(tree, folder, source)
        runner = self.runner(checks, folder, place)
        traced = await to_thread(traces, place, folder, checks)
        results = [await runner.run(each, traced[each], hide) for each, hide in commands(checks)]
        required = (*checks.artifacts, *([checks.coverage.ledger] if checks.coverage else []))
        return Trial(results, await to_thread(missing_artifacts, runner.cwd, required))


def _lasting(first: Result, second: Result) -> Result:
    if not (first.issue and second.issue):
        return second if first.issue else first
    if not (flipped := first.passed & second.failed.keys()):
        return second
    cases = [
        replace(c, outcome=Outcome.PASSED) if c.id in flipped else c for c in second.cases or ()
    ]
    return replace(second, cases=cases, issue=second.issue if failures(cases) else None)
