"""After a pass: do the old tests still pass without what was added to the tests?

Added test code runs in their process, and has more ways to patch the source than reading can find.
"""

from asyncio import to_thread
from dataclasses import dataclass
from posixpath import basename

from ...supervisor.model.evidence import Finding, Issue
from .git import join
from .junit import Case
from .missing_tests import RollCall, Rolls, family, reported, stem
from .python_test_names import PYTEST_FILE
from .rehearsal import rehearse
from .runner import Result, temporary
from .snapshots import Change


@dataclass(frozen=True)
class OldTests:
    call: RollCall
    results: list[Result]

    async def propped_up(self, baseline: str, tree: str, rolls: Rolls) -> list[Finding]:
        call, now = self.call, reported(self.results)
        additions = [change for change in call.changes if call.guard.is_test(change.path)]
        # An exit code alone cannot tell a failing old test from, say, a coverage threshold.
        if not additions or not now:
            return []
        async with temporary(call.runner.scratch) as folder:
            bare = await to_thread(self._without, additions, tree, str(folder / "index"))
        suspects = _passing(_failures(await self._run(bare)), now)
        if suspects:  # unless any copy fails them, for want of an ignored file or of git
            suspects = _passing(suspects, await self._run(tree))
        if suspects:
            suspects = self._old(suspects, await call.of_baseline(baseline, self.results, rolls))
        if suspects:  # unless by chance
            again = {case.id for case in _failures(await self._run(bare))}
            suspects = [case for case in suspects if case.id in again]
        return [Finding(Issue.TEST_REWRITTEN, case.id) for case in suspects]

    async def _run(self, tree: str) -> list[Case]:
        call = self.call
        return await rehearse(call.shadow, tree, call.runner, call.reaches, self.results)

    def _without(self, additions: list[Change], tree: str, index: str) -> str:
        git = self.call.shadow.git
        commands = "\n".join(self.call.reaches[c].text for c in self.call.runner.checks.verify)
        empty = git("hash-object", "-w", "--stdin").decode().strip()

        def entry(change: Change) -> str:
            # pytest runs nothing if a file that it is given is missing.
            named = PYTEST_FILE.search(change.path) and basename(change.path) in commands
            if named and not change.old:
                return f"100644 {empty}\t{change.path}"
            return f"{change.old_mode} {change.old or '0' * len(empty)}\t{change.path}"

        git("read-tree", tree, index=index)
        git("update-index", "-z", "--index-info", stdin=join(map(entry, additions)), index=index)
        return git("write-tree", index=index).decode().strip()

    def _old(self, cases: list[Case], before: list[Case]) -> list[Case]:
        """The source can bring new doctests or computed cases, which may need new test data."""
        known, families = {case.id for case in before}, set(map(family, before))
        files = set(map(stem, self.call.written))

        def never_reached(case: Case) -> bool:
            modules = (case.group or case.name).split(".")
            return family(case) not in families and not files.isdisjoint(modules)

        return [case for case in cases if case.id in known or never_reached(case)]


def _failures(cases: list[Case]) -> list[Case]:
    return [case for case in cases if case.outcome == "failed"]


def _passing(suspects: list[Case], run: list[Case]) -> list[Case]:
    """Those that passed in another run. A whole module did if one of its tests did."""
    passed = [case for case in run if case.outcome == "passed"]
    ids = {case.id for case in passed} - {case.id for case in _failures(run)}
    groups = {f"{case.group}." for case in passed}
    return [
        case
        for case in suspects
        if case.id in ids or (not case.group and any(g.startswith(f"{case.name}.") for g in groups))
    ]
