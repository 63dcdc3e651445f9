"""A task's worktree: making it, reading the work out of it, and removing it."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path

from ...adapters.repository import TRAILER, Repository
from ...adapters.verifiers.git import repository_root
from ...adapters.verifiers.shell import strictly
from ...adapters.verifiers.verifier import Verifier
from ...adapters.worktrees import main_checkout
from ...supervisor.model.evidence import Baseline
from ...supervisor.model.policy import Policy, Project
from ...supervisor.model.task import Obstacle, Obstructed, Task
from ...supervisor.model.watch import Watch
from ...supervisor.queue.tasks import task_of
from ...templates.untrusted import safe
from ...templates.words import say

SETUP_TIMEOUT = 1800


class Worktrees:
    def __init__(self, folder: Path, verifier: Verifier, env: Mapping[str, str]) -> None:
        """`env` is for git, `gh` and `setup`, and must hold none of our tokens."""
        self._folder, self.verifier, self._env = Path(os.path.realpath(folder)), verifier, env
        self._adding = asyncio.Lock()  # git can trip over a worktree that is half added

    def repository(self, folder: str | None) -> Repository:
        if (root := repository_root(folder or "")) is None:
            raise Obstructed(Obstacle.NO_PROJECT)
        return Repository(root, self._env)

    def repository_of(self, watch: Watch) -> Repository:
        return self.repository(watch.main_cwd)

    def paths(self, task: Task, folder: str, for_promotion: bool = False) -> tuple[Path, str]:
        """The worktree, and the project's folder in it. Both keep their names, for the pages."""
        root = self.repository(folder).root
        top = self._folder / f"{task.id}-{task.key[-6:]}{'-base' * for_promotion}" / root.name
        return top, str(top / Path(folder).relative_to(root))

    def is_there(self, watch: Watch) -> bool:
        """Whether the worktree exists, and git in it still means the user's repository."""
        worktree = task_of(watch).worktree
        return bool(worktree and os.path.isfile(f"{worktree}/.git") and main_checkout(worktree))

    async def add(self, watch: Watch, top: Path, commit: str, branch: str | None = None) -> None:
        await self.verifier.forget(top)
        async with self._adding:
            await self.repository_of(watch).add_worktree(top, commit, branch)

    async def remove(self, watch: Watch, top: Path) -> None:
        async with self._adding:
            await self.repository_of(watch).remove_worktree(top)
        await self.verifier.forget(top)

    async def set_up(self, project: Project, cwd: str) -> None:
        if not os.path.isdir(cwd):
            raise Obstructed(Obstacle.NO_PROJECT)
        if project.setup:
            from ...adapters.verifiers import process

            argv = await asyncio.to_thread(strictly, project.setup)
            done = await process.run(argv, Path(cwd), self._env, SETUP_TIMEOUT)
            if done.code != 0:
                detail = say("queue.setup_output", command=project.setup, done=done)
                raise Obstructed(Obstacle.SETUP_FAILED, safe(detail))

    async def baseline(self, cwd: str) -> Baseline:
        if baseline := await self.verifier.baseline(cwd):
            return baseline
        raise Obstructed(Obstacle.GIT_FAILED, say("queue.no_snapshot"))

    async def work(self, watch: Watch) -> tuple[str | None, list[str], list[str]]:
        """The files' identity, and the paths changed and deleted. What `setup` made is neither."""
        if not (watch.work.baseline and self.is_there(watch)):
            raise Obstructed(Obstacle.NO_WORKTREE)
        found = await self.verifier.changes(watch.cwd, watch.work.baseline.tree)
        if found is None:
            raise Obstructed(Obstacle.GIT_FAILED, say("queue.no_snapshot"))
        tree, changes = found
        return tree, [c.path for c in changes if c.new], [c.path for c in changes if not c.new]

    async def commit_work(self, watch: Watch, verified: bool, parent: str | None = None) -> str:
        """Makes one commit of all the work, which no branch holds yet."""
        task, repository = task_of(watch), self.repository_of(watch)
        tree, changed, deleted = await self.work(watch)
        assert task.start_commit and task.worktree
        made = await repository.tree_with(task.start_commit, Path(task.worktree), changed, deleted)
        checked = watch.work.verification and watch.work.verification.tree
        if verified and not checked == tree == await self.verifier.tree(watch.cwd):
            raise Obstructed(Obstacle.FILES_CHANGED)
        return await repository.commit(made, parent or task.start_commit, message(task))


def project_of(task: Task, policy: Policy) -> Project:
    rule = policy.projects.get(task.project)
    if not (rule and rule.project):
        raise Obstructed(Obstacle.NO_PROJECT)
    return rule.project


def message(task: Task, promoted: bool = False) -> str:
    """Only a promoted commit has the trailer, by which a second promotion is prevented."""
    trailer = f"\n\n{TRAILER}: {task.key}" * promoted
    return f"{say('queue.commit', text=safe(task.text))}{trailer}\n"
