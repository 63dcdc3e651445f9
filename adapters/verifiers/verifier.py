"""The verifier, as the daemon sees it."""

import asyncio
import os
import re
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...supervisor.model.enums import Verdict
from ...supervisor.model.evidence import Baseline, Checks, Finding, Issue, Verification
from .examination import Examination
from .git import GitError
from .last_commit import as_last_committed
from .leftovers import surroundings
from .missing_tests import Rolls
from .pruning import prune_objects
from .repository import top_folder
from .runner import Runner
from .snapshots import Change, Shadow, Snapshot

# RuntimeError is what a loop of links or too deep a nesting gives.
TROUBLE = (OSError, ValueError, LookupError, RuntimeError, re.error)


class Verifier:
    """Only one may use a `work_dir` at a time, and no agent may be able to write there."""

    def __init__(self, work_dir: Path, codex: Path | None, at_once: int = 2) -> None:
        self._work_dir, self._codex = work_dir.resolve(), codex
        self._slots = asyncio.Semaphore(at_once)
        self._turns: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._shadows: dict[Path, Shadow] = {}
        self._receipts: dict[tuple[Path, Checks], tuple[object, int, Verification]] = {}
        self._rolls = Rolls()
        self._scratch = self._work_dir / "runs"
        self._swept = False

    async def baseline(self, worktree: str) -> Baseline | None:
        now = await self._snapshot(worktree)
        return Baseline(now.tree, now.repository.head, time.time()) if now else None

    async def wind_back(
        self, worktree: str, taken: Baseline, since: float | None
    ) -> Baseline | None:
        """For a baseline that may hold the agent's work: without what was not committed in it.

        `since` is when the work began at the earliest, if that is known.
        """
        now, shadow = await self._snapshot(worktree), await self._shadow(worktree)
        if not (now and shadow):
            return None
        now = replace(now, repository=replace(now.repository, head=taken.head))
        try:
            tree = await asyncio.to_thread(as_last_committed, shadow, now, since)
        except (OSError, ValueError):
            return None
        return replace(taken, tree=tree, late=True)

    async def tree(self, worktree: str) -> str | None:
        """The identity of the whole repository's files, committed or not."""
        now = await self._snapshot(worktree)
        return now.tree if now else None

    async def changed_since(self, worktree: str, tree: str) -> tuple[str | None, list[Change]]:
        """The files' identity now, and those that differ from `tree`."""
        now, shadow = await self._snapshot(worktree), await self._shadow(worktree)
        if not (now and shadow):
            return None, []
        try:
            changes = await asyncio.to_thread(shadow.changes, tree, now.tree, now.repository)
        except TROUBLE:  # our copy of that tree is gone, so this one has to be the start
            return now.tree, []
        return now.tree, changes

    async def root(self, worktree: str) -> str | None:
        root = await asyncio.to_thread(top_folder, worktree)
        return str(root) if root else None

    async def verify(
        self, worktree: str, checks: Checks, baseline: Baseline | None
    ) -> Verification:
        if not self._swept:  # of what a crash left
            self._swept = True
            shutil.rmtree(self._scratch, ignore_errors=True)
        try:
            if not (shadow := await self._shadow(worktree)):
                there = worktree and Path(worktree).is_dir()
                return _unverified(Issue.NO_GIT if there else Issue.NO_WORKTREE, worktree)
            asked = (checks.verify, checks.hidden, checks.artifacts, checks.paths)
            if not any((*asked, checks.committed, checks.new_commit, checks.coverage)):
                return _unverified(Issue.COULD_NOT_START, "")
            # Two runs in one repository would take each other's outputs for edits.
            async with self._turns[shadow.root], self._slots:
                return await self._verify(shadow, Path(worktree).resolve(), checks, baseline)
        except GitError:
            return _unverified(Issue.NO_GIT, worktree)
        except TROUBLE:
            return _unverified(Issue.COULD_NOT_START, worktree)

    async def _verify(
        self, shadow: Shadow, cwd: Path, checks: Checks, baseline: Baseline | None
    ) -> Verification:
        now = await asyncio.to_thread(shadow.snapshot)
        question = (now.tree, now.repository.head, baseline and (baseline.tree, baseline.head))
        asked, around, receipt = self._receipts.get((cwd, checks), (None, None, None))

        async def look_around(at: Snapshot) -> int:
            return await asyncio.to_thread(surroundings, shadow.root, at, checks, cwd)

        if receipt and asked == question and around == await look_around(now):
            return replace(receipt, reused=True)
        self._receipts.pop((cwd, checks), None)
        runner = Runner(self._scratch, self._codex, checks, cwd, {})
        examination = Examination(shadow, now, runner, baseline)
        receipt = await examination.verdict(self._rolls)
        if receipt.verdict is Verdict.FAILED:
            # On a full disk sound work fails too, and its receipt would outlast the cause.
            with tempfile.TemporaryFile(dir=self._work_dir, buffering=0) as probe:
                probe.write(b"room")
        if receipt.verdict is not Verdict.UNVERIFIED:
            self._receipts[cwd, checks] = (question, await look_around(examination.after), receipt)
        return receipt

    async def prune(self, wanted: Collection[str], before: float) -> None:
        """Of snapshots older than `before`, only the `wanted` trees stay."""
        trash = self._work_dir / "trash"
        for root in [root for root in self._shadows if not os.path.exists(root)]:
            del self._shadows[root]
            self._turns.pop(root, None)
        self._receipts = {
            key: kept for key, kept in self._receipts.items() if os.path.exists(key[0])
        }
        for folder in list(self._work_dir.glob("shadows/*")):
            with suppress(OSError):  # one that git cannot read is left as it is
                in_use = await asyncio.to_thread(prune_objects, folder, wanted, before)
                if not in_use and all(folder != s.folder for s in self._shadows.values()):
                    trash.mkdir(exist_ok=True)
                    folder.rename(trash / folder.name)  # at once, so that none is half there
        if trash.exists():
            await asyncio.to_thread(shutil.rmtree, trash, ignore_errors=True)

    async def _shadow(self, worktree: str) -> Shadow | None:
        root = await asyncio.to_thread(top_folder, worktree)
        if root and root not in self._shadows:
            self._shadows[root] = Shadow(self._work_dir / "shadows", root)
        return self._shadows[root] if root else None

    async def _snapshot(self, worktree: str) -> Snapshot | None:
        shadow = await self._shadow(worktree)
        try:
            return await asyncio.to_thread(shadow.snapshot) if shadow else None
        except TROUBLE:
            return None


def _unverified(issue: Issue, subject: str) -> Verification:
    return Verification(Verdict.UNVERIFIED, None, findings=(Finding(issue, subject),))
