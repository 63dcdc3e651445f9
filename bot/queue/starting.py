"""Gives a task that has a place its worktree, its thread and its first message.

Each part is stored when it is done, and is safe to do again after a crash. Only the message is not,
and that is a write like any other.
"""

import asyncio
from dataclasses import replace
from pathlib import Path

from ...adapters.agents import AgentUnavailable, NotDelivered
from ...supervisor.model.enums import Refusal, Sight
from ...supervisor.model.task import Obstacle, Obstructed, Task, TaskPhase
from ...supervisor.model.watch import Watch
from ...supervisor.queue import tasks
from ...templates.untrusted import safe
from ..engine.engine import Engine
from ..engine.links import AgentLink
from .worktrees import Worktrees, project_of

PAUSE = 2  # before a task whose agent was out of reach goes back to the queue


class Starter:
    def __init__(self, engine: Engine, link: AgentLink, worktrees: Worktrees) -> None:
        self._engine, self._link, self._worktrees = engine, link, worktrees

    async def start(self, watch: Watch) -> None:
        if self._engine.peek(watch).moment.contract is None:
            raise Obstructed(Obstacle.NO_PROJECT)
        if not (watch.work.baseline and self._worktrees.is_there(watch)):
            await self._make_worktree(watch, tasks.task_of(watch))
        elif (task := tasks.task_of(watch)).moving:
            await self._move_to_base(watch, task)
        try:
            await self._send(watch)
        except (AgentUnavailable, Refusal):
            await asyncio.sleep(PAUSE)
            with self._engine.step(watch):
                tasks.task_of(watch).phase = TaskPhase.WAITING
        except NotDelivered as error:
            raise Obstructed(Obstacle.NOT_STARTED, safe(str(error))) from None

    async def _base_tip(self, watch: Watch, task: Task) -> str:
        if tip := await self._worktrees.repository_of(watch).tip(task.base):
            return tip
        raise Obstructed(Obstacle.NO_BASE)

    async def _start_commit(self, watch: Watch, task: Task) -> str:
        """A task that waited for another begins with that one's work, promoted or not."""
        other = self._engine.tasks.get(task.after or "")
        if other and other.task and other.task.project == task.project and not other.remote:
            if other.task.url is not None and other.task.commit:
                return other.task.commit
            try:
                if not other.task.closed:
                    return await self._worktrees.commit_work(other, verified=True)
            except Obstructed:
                if other.task.phase not in (TaskPhase.PROMOTING, TaskPhase.PROMOTED):
                    raise Obstructed(Obstacle.AFTER_CHANGED) from None
                await asyncio.sleep(PAUSE)  # its worktree is just being removed
                return await self._start_commit(watch, task)
        return await self._base_tip(watch, task)

    async def _make_worktree(self, watch: Watch, task: Task) -> None:
        worktrees, project = self._worktrees, project_of(task, self._engine.policy)
        top, cwd = worktrees.paths(task, watch.main_cwd or "")
        repository, branch = worktrees.repository_of(watch), f"threadwarden/{top.parent.name}"
        # Commits on the branch of a deleted worktree are work, which the new one goes on from.
        head = await repository.tip(branch)
        resumed = task.start_commit and head not in (None, task.start_commit)
        commit = (resumed and task.start_commit) or await self._start_commit(watch, task)
        with self._engine.step(watch):  # first, so that a drop knows what to remove
            task.worktree, task.branch, watch.cwd, watch.work.baseline = str(top), branch, cwd, None
            task.start_commit = task.start_commit if resumed else None
        # `setup` has no sandbox, so it must not run on an earlier task's unreviewed work.
        tip = await self._base_tip(watch, task) if task.after else commit
        await worktrees.add(watch, top, tip, None if resumed else branch)
        await worktrees.set_up(project, cwd)
        if tip != commit:
            await repository.reset(top, commit)
        baseline = await worktrees.baseline(cwd)
        if resumed:
            await repository.switch(top, branch)
        with self._engine.step(watch) as step:
            tasks.worktree_ready(step, commit, baseline)
            task.clash, task.conflicts, task.lost_work = None, (), watch.turn is not None

    async def _move_to_base(self, watch: Watch, task: Task) -> None:
        """Puts the work on the current base, uncommitted, and with any conflicts marked."""
        worktrees, top = self._worktrees, Path(task.worktree or "")
        repository, tip = worktrees.repository_of(watch), await self._base_tip(watch, task)
        if (saved := task.saved) is None:
            saved = await worktrees.commit_work(watch, verified=False)
            with self._engine.step(watch):
                task.saved = saved
        for commit in (saved, tip):  # by way of the first, git knows which new files are the work
            await repository.reset(top, commit)
        await worktrees.set_up(project_of(task, self._engine.policy), watch.cwd)
        baseline = await worktrees.baseline(watch.cwd)
        conflicts = await repository.apply(top, saved) if saved != task.start_commit else []
        await repository.reset(top, tip, keep_files=True)
        with self._engine.step(watch) as step:
            tasks.worktree_ready(step, tip, baseline)
            task.conflicts, task.moved = tuple(map(safe, conflicts)), True

    async def _send(self, watch: Watch) -> None:
        agent, task = self._link.agent, tasks.task_of(watch)
        if watch.has_thread and watch.sight is not Sight.GONE:
            await agent.look(watch.thread_id)
            if watch.sight not in (Sight.LIVE, Sight.UNLOADED, Sight.GONE):
                raise AgentUnavailable
        if watch.turn and task.note is None:  # its first message has arrived after all
            with self._engine.step(watch):
                task.phase = TaskPhase.STARTED
            return
        if watch.turn is None or watch.sight is Sight.GONE:
            root = self._worktrees.repository_of(watch).root
            thread_id = await agent.start_thread(watch.cwd, str(root))
            with self._engine.step(watch):
                self._engine.set_thread(watch, thread_id)
                watch.turn = watch.earlier = watch.total_tokens = None
                watch.sight, watch.attempt = Sight.LIVE, replace(watch.attempt, end=None)
            await agent.look(thread_id)
        with self._engine.step(watch) as step:
            tasks.start(step)
