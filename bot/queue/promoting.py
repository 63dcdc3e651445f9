"""The merge queue: puts a task's work on the current base, checks it there, and then lands it."""

import asyncio
from collections import defaultdict

from ...adapters.repository import Repository
from ...supervisor.model.enums import Verdict
from ...supervisor.model.evidence import Verification
from ...supervisor.model.task import Obstacle, Obstructed, Task, TaskPhase
from ...supervisor.model.watch import Watch
from ...supervisor.queue import tasks
from ...templates.untrusted import safe
from ...templates.words import say
from ..engine.engine import Engine
from .worktrees import Worktrees, message, project_of

TRIES = 3  # while someone else keeps committing to the base


class Promoter:
    def __init__(self, engine: Engine, worktrees: Worktrees) -> None:
        self._engine, self._worktrees = engine, worktrees
        self._in_line = defaultdict[str, asyncio.Lock](asyncio.Lock)  # by project

    def _earlier(self, task: Task) -> Task | None:
        """The task whose work this one began with."""
        other = (watch := self._engine.tasks.get(task.after or "")) and watch.task
        same = other and other.project == task.project and other.phase is not TaskPhase.DROPPED
        return other if same else None

    async def check(self, watch: Watch) -> None:
        """Raises for what is known to be in the way, so that a person hears of it at once."""
        task, repository = tasks.task_of(watch), self._worktrees.repository_of(watch)
        paths = await self._unchanged_work(watch)
        earlier = self._earlier(task)
        if earlier and earlier.phase not in (TaskPhase.PROMOTING, TaskPhase.PROMOTED):
            raise Obstructed(Obstacle.AFTER_FIRST)
        if not await repository.tip(task.base):
            raise Obstructed(Obstacle.NO_BASE)
        if project_of(task, self._engine.policy).pull_requests:
            repository.require_gh()
        else:
            await repository.require_room(task.base, paths)

    async def _unchanged_work(self, watch: Watch) -> list[str]:
        """The paths of the work, if its files are still those that were verified."""
        tree, changed, deleted = await self._worktrees.work(watch)
        checked = watch.work.verification if watch.verdict is Verdict.VERIFIED else None
        if watch.running or not checked or tree != checked.tree:
            raise Obstructed(Obstacle.FILES_CHANGED)
        return [*changed, *deleted]

    async def promote(self, watch: Watch) -> None:
        task = tasks.task_of(watch)
        async with self._in_line[task.project]:
            repository = self._worktrees.repository_of(watch)
            commit = await repository.promoted_as(task.key, task.base, task.start_commit or "")
            url = None
            if not commit:
                commit, url = await self._land(watch, task, repository)
            with self._engine.step(watch) as step:
                tasks.promoted(step, commit, url)

    async def _land(
        self, watch: Watch, task: Task, repository: Repository
    ) -> tuple[str, str | None]:
        project, earlier = project_of(task, self._engine.policy), self._earlier(task)
        if earlier and earlier.phase is not TaskPhase.PROMOTED:
            raise Obstructed(Obstacle.AFTER_FIRST)
        work = await self._worktrees.commit_work(watch, verified=True)
        if marked := await repository.with_markers(work, task.conflicts):
            raise Obstructed(Obstacle.MARKERS_LEFT, safe("\n".join(marked)))
        # Until its own pull request is merged, the earlier task's work is only on its branch.
        stacked = earlier and earlier.url is not None and earlier.branch
        base = stacked if stacked and await repository.tip(stacked) else task.base
        for _ in range(TRIES):
            if (tip := await repository.tip(base)) is None:
                raise Obstructed(Obstacle.NO_BASE)
            commit, found = await self._check_on(watch, task, tip, work)
            await self._unchanged_work(watch)  # a person may have gone on with it meanwhile
            if project.pull_requests and task.branch:
                await repository.set_branch(task.branch, commit)
                title = message(task).partition("\n")[0]
                body = safe(
                    say("queue.receipt", watch=watch, on_base=found, tip=tip, commit=commit)
                )
                return commit, await repository.open_pull_request(task.branch, base, title, body)
            if await repository.advance(base, tip, commit):
                return commit, None
            # A git that outlived a crash of ours may have landed it only now.
            if landed := await repository.promoted_as(task.key, base, tip):
                return landed, None
        raise Obstructed(Obstacle.BASE_MOVES)

    async def _check_on(
        self, watch: Watch, task: Task, tip: str, work: str
    ) -> tuple[str, Verification]:
        """Returns a commit of the work on top of `tip`, which has passed its checks."""
        worktrees, repository = self._worktrees, self._worktrees.repository_of(watch)
        top, cwd = worktrees.paths(task, watch.main_cwd or "", for_promotion=True)
        try:
            await worktrees.add(watch, top, tip)
            baseline = await worktrees.baseline(cwd)
            if work != task.start_commit and (conflicts := await repository.apply(top, work)):
                raise Obstructed(Obstacle.CONFLICT, safe("\n".join(conflicts[:20])))
            tree = await repository.staged_tree(top)
            await worktrees.set_up(project_of(task, self._engine.policy), cwd)
            step = self._engine.peek(watch)
            if step.moment.contract is None:
                raise Obstructed(Obstacle.NO_PROJECT)
            found = await worktrees.verifier.verify(cwd, tasks.checks_on_base(step), baseline)
        finally:
            await asyncio.shield(worktrees.remove(watch, top))
        if not tasks.passes_on_base(watch, found):
            ran = found.verdict is not Verdict.UNVERIFIED
            detail = safe(say("instructions.failure", verification=found))
            raise Obstructed(Obstacle.FAILS_ON_BASE if ran else Obstacle.NOT_CHECKED, detail)
        return await repository.commit(tree, tip, message(task, promoted=True)), found
