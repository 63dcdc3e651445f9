"""The verifier's interface to the daemon: baselines, verifications and their clean-up.

What runs the checks is imported with the first repository, since many configs name none.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from asyncio import Semaphore, to_thread
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from glob import iglob
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ...supervisor.model.enums import Verdict
from ...supervisor.model.evidence import Baseline, Checks, Finding, Issue, Verification
from . import paths
from .git import GitError, merge_base, repository_root
from .patches import Patch, patch
from .snapshots import Change, Snapshot, SnapshotStore, prune_store, signature

if TYPE_CHECKING:
    from .workspace import Workspace

# What odd files can raise. A loop of links, or too deep a nesting, gives RuntimeError.
FILE_ERRORS = (OSError, ValueError, LookupError, RuntimeError, re.error)


class Verifier:
    """Only one verifier may use a `work_dir` at a time, and no agent may be able to write there."""

    def __init__(
        self, work_dir: Path, codex: Path | None, at_once: int = 2, env: Mapping[str, str] = {}
    ) -> None:
        """`env` is for checks that a person starts by hand. The daemon's get none of its own."""
        self._work_dir, self._codex, self._env = work_dir.resolve(), codex, env
        self._slots, self._side_by_side = Semaphore(at_once), at_once > 1
        self._workspaces: dict[Path, Workspace] = {}
        # By folder and checks: the last run's inputs, the hash of other files, and its result.
        self._latest: dict[tuple[Path, Checks], tuple[object, int, Verification]] = {}
        self._scratch = self._work_dir / "runs"

    async def baseline(self, worktree: str) -> Baseline | None:
        now = await self._snapshot(worktree)
        return Baseline(now.tree, now.repository.head, time.time()) if now else None

    async def without_uncommitted(
        self, worktree: str, taken: Baseline, since: float | None
    ) -> Baseline | None:
        """Remove the uncommitted changes from a baseline that may hold the agent's work.

        `since` is the earliest time at which the work can have begun, if that is known.
        """
        now, store = await self._snapshot(worktree), await self._store(worktree)
        if not (now and store):
            return None
        now = replace(now, repository=replace(now.repository, head=taken.head))
        try:
            tree = await to_thread(store.as_last_committed, now, since)
        except (OSError, ValueError):
            return None
        return replace(taken, tree=tree, late=True)

    async def baseline_at(self, worktree: str, commit: str) -> Baseline | None:
        """Return the baseline for the work since a commit, or since HEAD's branch left it."""
        root = await to_thread(repository_root, worktree)
        if not (head := root and await to_thread(merge_base, root, commit)):
            return None
        start = Baseline("", head, time.time(), from_start=True)
        return await self.without_uncommitted(worktree, start, None)

    async def prepare(self, worktree: str, checks: Checks, baseline: Baseline) -> None:
        """Run the baseline and make both copies, so that a verification need not wait for them."""
        with suppress(*FILE_ERRORS):
            if workspace := await self._workspace(worktree):
                folder = _folder(workspace, worktree)
                async with workspace.lock, self._slots:
                    if not workspace.has_run(baseline, checks, folder):
                        await workspace.baseline(baseline, checks, folder)
                        await workspace.check_out(baseline.tree, folder)

    async def tree(self, worktree: str) -> str | None:
        """Return the id of the whole repository's files, committed or not."""
        now = await self._snapshot(worktree)
        return now.tree if now else None

    async def changed_since(self, worktree: str, tree: str) -> tuple[str | None, list[Change]]:
        """Return the current tree's id, and the files that differ from `tree`."""
        now, store = await self._snapshot(worktree), await self._store(worktree)
        if not (now and store):
            return None, []
        try:
            return now.tree, await to_thread(store.changes, tree, now.tree, now.repository)
        except FILE_ERRORS:  # our copy of that tree is gone, so this one has to be the start
            return now.tree, []

    async def changes(self, worktree: str, tree: str) -> tuple[str, list[Change]] | None:
        """As `changed_since`, for a caller that must not take a lost tree for no change."""
        now, store = await self._snapshot(worktree), await self._store(worktree)
        with suppress(*FILE_ERRORS):
            if now and store:
                return now.tree, await to_thread(store.changes, tree, now.tree, now.repository)
        return None

    async def patch(self, worktree: str, old: str, new: str | None = None) -> Patch | None:
        """Return the change from one tree to another, or else to the files as they are now."""
        now, store = await self._snapshot(worktree), await self._store(worktree)
        with suppress(*FILE_ERRORS):
            if now and store:
                found = await to_thread(patch, store, old, new or now.tree)
                return replace(found, outdated=new not in (None, now.tree))
        return None

    async def root(self, worktree: str) -> str | None:
        root = await to_thread(repository_root, worktree)
        return str(root) if root else None

    async def verify(
        self, worktree: str, checks: Checks, baseline: Baseline | None, accepted: str | None = None
    ) -> Verification:
        """`accepted` is a tree that a person has accepted, with the old failures that it has."""
        try:
            if not (workspace := await self._workspace(worktree)):
                exists = worktree and Path(worktree).is_dir()
                return _unverified(Issue.NO_GIT if exists else Issue.NO_WORKTREE, worktree)
            asked = (checks.verify, checks.hidden, checks.artifacts, checks.paths)
            if not any((*asked, checks.committed, checks.new_commit, checks.coverage)):
                return _unverified(Issue.COULD_NOT_START, "")
            # Two runs in one repository would take each other's outputs for edits.
            async with workspace.lock, self._slots:
                folder = _folder(workspace, worktree)
                return await self._reuse_or_run(workspace, folder, checks, baseline, accepted)
        except GitError:
            return _unverified(Issue.NO_GIT, worktree)
        except FILE_ERRORS:
            return _unverified(Issue.COULD_NOT_START, worktree)

    async def _reuse_or_run(
        self,
        workspace: "Workspace",
        folder: str,
        checks: Checks,
        baseline: Baseline | None,
        accepted: str | None,
    ) -> Verification:
        from .verification import VerificationRun

        store, cwd = workspace.store, workspace.store.root / folder
        now = await to_thread(store.snapshot)
        memory = self._memory(store.root, folder)
        let_be = set(json.loads(memory.read_text())) if memory.exists() else set[str]()
        inputs = (now.tree, now.repository.head, baseline, accepted == now.tree, frozenset(let_be))
        last_inputs, outside, last = self._latest.get((cwd, checks), (None, None, None))

        async def outside_tree(snapshot: Snapshot) -> int:
            return await to_thread(_hash_outside_tree, store.root, snapshot, checks, cwd)

        if last and last_inputs == inputs and outside == await outside_tree(now):
            return replace(last, reused=True)
        self._latest.pop((cwd, checks), None)
        run = VerificationRun(workspace, now, checks, folder, baseline)
        verification = await run.verify(let_be, accepted == now.tree, self._side_by_side)
        if let_be != inputs[-1]:
            memory.parent.mkdir(exist_ok=True)
            memory.with_suffix(".new").write_text(json.dumps(sorted(let_be)))
            memory.with_suffix(".new").replace(memory)
        if verification.verdict is Verdict.FAILED:
            # On a full disk sound work fails too. This raises, so that no such failure is kept.
            with tempfile.TemporaryFile(dir=self._work_dir, buffering=0) as probe:
                probe.write(b"room")
        if verification.verdict is not Verdict.UNVERIFIED:
            self._latest[cwd, checks] = (inputs, await outside_tree(run.after), verification)
        return verification

    def _memory(self, root: Path, folder: str) -> Path:
        """The file of a project's accepted old failures, which its linked worktrees share."""
        from .environment import main_checkout

        project = os.fsencode(main_checkout(root) / folder)
        return self._work_dir / "accepted" / f"{hashlib.sha256(project).hexdigest()[:16]}.json"

    async def prune(self, wanted: Collection[str], before: float) -> None:
        """Delete the snapshots that are older than `before`, except for the `wanted` trees."""
        trash = self._work_dir / "trash"
        for root, each in list(self._workspaces.items()):
            if not (root.exists() and (each.used_at >= before or each.lock.locked())):
                self._let_go(root)
        self._latest = {key: last for key, last in self._latest.items() if os.path.exists(key[0])}
        for folder in list(self._work_dir.glob("shadows/*")):
            with suppress(OSError):  # a store that git cannot read is left as it is
                in_use = await to_thread(prune_store, folder, wanted, before)
                users = [w for w in self._workspaces.values() if w.store.folder == folder]
                trash.mkdir(exist_ok=True)
                if not (in_use or users):
                    folder.rename(trash / folder.name)  # in one step, so no store is half there
                if not (users and (in_use or users[0].lock.locked())):
                    (self._work_dir / "copies" / folder.name).rename(trash / f"{folder.name}.copy")
        if trash.exists():
            await to_thread(shutil.rmtree, trash, ignore_errors=True)

    async def forget(self, root: Path) -> None:
        """Delete all that is kept of a worktree that is being removed."""
        self._let_go(root)
        store = SnapshotStore(self._work_dir / "shadows", root).folder
        for folder in (store, self._work_dir / "copies" / store.name):
            await to_thread(shutil.rmtree, folder, ignore_errors=True)

    def _let_go(self, root: Path) -> None:
        self._workspaces.pop(root, None)
        self._latest = {k: v for k, v in self._latest.items() if not k[0].is_relative_to(root)}

    async def _workspace(self, worktree: str) -> "Workspace | None":
        if (root := await to_thread(repository_root, worktree)) is None:
            return None
        if root not in self._workspaces:
            from .runner import Runner
            from .workspace import Workspace

            if not self._workspaces:  # a crash may have left files there
                shutil.rmtree(self._scratch, ignore_errors=True)
            # Existing state and backups hold the stores under this folder name.
            store = SnapshotStore(self._work_dir / "shadows", root)
            home = self._work_dir / "copies" / store.folder.name
            runner = partial(
                Runner, self._scratch, home / "cache", self._codex, inherited=self._env
            )
            self._workspaces[root] = Workspace(store, home, runner)
        self._workspaces[root].used_at = time.time()
        return self._workspaces[root]

    async def _store(self, worktree: str) -> SnapshotStore | None:
        workspace = await self._workspace(worktree)
        return workspace.store if workspace else None

    async def _snapshot(self, worktree: str) -> Snapshot | None:
        store = await self._store(worktree)
        try:
            return await to_thread(store.snapshot) if store else None
        except FILE_ERRORS:
            return None


def _folder(workspace: "Workspace", worktree: str) -> str:
    return str(Path(worktree).resolve().relative_to(workspace.store.root))


def _unverified(issue: Issue, subject: str) -> Verification:
    return Verification(Verdict.UNVERIFIED, None, findings=(Finding(issue, subject),))


def _hash_outside_tree(root: Path, now: Snapshot, checks: Checks, cwd: Path) -> int:
    """The hash changes when a dependency is installed, or a file that no tree holds is written."""
    files = [root / path for path in now.unindexed]
    files += [*paths.site_packages(paths.virtual_envs(root)), root / "node_modules"]
    for pattern in checks.artifacts:
        files += [cwd / name for name in iglob(pattern, root_dir=cwd, recursive=True)]
    files += [Path(os.path.realpath(cwd / checks.coverage.ledger))] if checks.coverage else []
    for name in re.findall(r"""(?<![^\s"'=])/[^\s"';&|]+""", " ".join(checks.hidden)):
        files += [Path(name), *islice(Path(name).rglob("*"), 1000)]
    return hash(tuple((file, str(signature(file))) for file in files if file.exists()))
