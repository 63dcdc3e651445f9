"""Does the slow work that a task's phase asks for. A restart does it again."""

import logging
from pathlib import Path

from ...supervisor.model.commands import SUPERVISOR
from ...supervisor.model.step import Step
from ...supervisor.model.task import Obstacle, Obstructed, TaskPhase
from ...supervisor.model.watch import Watch
from ...supervisor.queue import tasks
from ...supervisor.watching import operator
from ...templates.untrusted import safe
from ..engine.engine import Engine
from ..engine.jobs import Jobs
from ..engine.links import AgentLink
from .promoting import Promoter
from .starting import Starter
from .worktrees import Worktrees

log = logging.getLogger(__name__)


class TaskJobs(Jobs[TaskPhase]):
    def __init__(self, engine: Engine, link: AgentLink, worktrees: Worktrees) -> None:
        super().__init__(engine)
        self.worktrees, self._link = worktrees, link
        self._starter, self.promoter = Starter(engine, link, worktrees), Promoter(engine, worktrees)

    def _wanted(self, step: Step) -> TaskPhase | None:
        watch, task = step.watch, step.watch.task
        if (
            task is None
            or not watch.watched
            or task.phase in (TaskPhase.WAITING, TaskPhase.STARTED)
        ):
            return None
        at_work = (watch.running and watch.in_sight) or any(w.in_flight for w in watch.writes)
        return None if task.closed and at_work else task.phase

    async def _work(self, watch: Watch, job: TaskPhase) -> None:
        await self._link.ready.wait()
        try:
            if job is TaskPhase.PREPARING:
                await self._starter.start(watch)
            elif job is TaskPhase.PROMOTING:
                await self.promoter.promote(watch)
            else:
                await self._close(watch)
        except (Obstructed, OSError) as error:
            if not isinstance(error, Obstructed):
                error = Obstructed(Obstacle.GIT_FAILED, safe(str(error)))
            with self._engine.step(watch) as step:
                tasks.obstruct(step, error)

    async def _close(self, watch: Watch) -> None:
        task = tasks.task_of(watch)
        try:
            if task.worktree and task.branch:
                await self._remove_worktree(watch, Path(task.worktree), task.branch)
            removed = True
        except (Obstructed, OSError) as error:  # the work may be nowhere else, so it stays
            log.warning("%s: its worktree is kept: %s", task.id, getattr(error, "detail", error))
            removed = False
        with self._engine.step(watch) as step:
            task.worktree = None if removed else task.worktree
            operator.release(step, SUPERVISOR)

    async def _remove_worktree(self, watch: Watch, top: Path, branch: str) -> None:
        task, repository = tasks.task_of(watch), self.worktrees.repository_of(watch)
        if task.phase is TaskPhase.DROPPED and not task.kept:
            if task.saved or (watch.work.baseline and self.worktrees.is_there(watch)):
                parent = await repository.tip(branch)
                work = task.saved or await self.worktrees.commit_work(watch, False, parent)
                await repository.set_branch(branch, work)
            with self._engine.step(watch):  # so that no half-removed worktree is committed
                task.kept = True
        await self.worktrees.remove(watch, top)
        if task.phase is TaskPhase.PROMOTED and task.url is None:
            await repository.delete_branch(branch)
