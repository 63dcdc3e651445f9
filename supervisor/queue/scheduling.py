"""Decides which waiting tasks start now, and why each of the others does not."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import time

from ..model.enums import Action
from ..model.policy import Policy
from ..model.task import Task, TaskPhase, TaskState, Wait
from ..model.watch import Watch
from ..paging.calendar import last_time, next_time, window_end

NOON = time(12)
_OF_A_PROJECT = (Wait.NO_CODEX, Wait.NO_GRANT, Wait.GRANT_SPENT, Wait.NO_PROJECT)


@dataclass
class Schedule:
    start: list[Watch] = field(default_factory=list)
    waits: list[tuple[Watch, Wait]] = field(default_factory=list)
    wake_at: float | None = None

    def wake(self, at: float | None) -> None:
        self.wake_at = min(filter(None, (self.wake_at, at)), default=None)


def night_began(policy: Policy, now: float) -> float:
    """A night's budget starts afresh with the queue's hours, or else at noon."""
    hours = policy.queue.hours
    return last_time(now, [hours[0] if hours else NOON], policy.timezone) or now


def holds_a_place(watch: Watch) -> bool:
    assert watch.task
    if watch.task.closed:
        return watch.running and not watch.requests
    return watch.task.phase is TaskPhase.PREPARING or watch.task_state is TaskState.RUNNING


def schedule(
    watches: Mapping[str, Watch],
    closed: Sequence[Task],
    policy: Policy,
    now: float,
    attached: bool,
    limit_until: float,
) -> Schedule:
    """`watches` are this machine's tasks by key, the oldest first, but for those in `closed`."""
    result, tasks = Schedule(), [(watch, watch.task) for watch in watches.values() if watch.task]
    waiting = [
        (w, task) for w, task in tasks if task.phase is TaskPhase.WAITING and not task.problem
    ]
    if not waiting:
        return result
    free = policy.queue.parallel - sum(holds_a_place(watch) for watch, _ in tasks)
    every = [*closed, *(task for _, task in tasks)]
    paused = _pause(every, policy, now, limit_until, result)
    starts = defaultdict[str, list[float]](list)  # those that count against each project's grant
    for task in sorted(every, key=lambda task: task.started_at or 0):
        rule = policy.projects.get(task.project)
        if rule and task.started_at and task.started_at > now - rule.expires:
            starts[task.project].append(task.started_at)
    dropped = {task.key for task in closed if task.phase is TaskPhase.DROPPED}
    first: dict[tuple[str, Wait | None], Task] = {}
    for watch, task in waiting:
        wait = _grant_wait(task, policy, starts[task.project], result)
        wait = wait or (Wait.AFTER_DROPPED if task.after in dropped else None)
        wait = wait or _order_wait(watches.get(task.after or "")) or paused
        wait = wait or (None if attached else Wait.NO_CODEX)
        if not wait and free > 0 and not (watch.running or watch.pending):
            result.start.append(watch)
            starts[task.project] += [] if task.started_at else [now]
            free -= 1
            continue
        if wait in _OF_A_PROJECT:  # its first task pages for all of them
            wait = wait if first.setdefault((task.project, wait), task) is task else None
        result.waits.append((watch, wait or Wait.TURN))
    return result


def _pause(
    tasks: list[Task], policy: Policy, now: float, limit_until: float, result: Schedule
) -> Wait | None:
    queue, zone = policy.queue, policy.timezone
    if queue.hours and not window_end(now, queue.hours, zone):
        result.wake(next_time(now, [queue.hours[0]], zone))
        return Wait.HOURS
    if (until := max(limit_until, *(task.limit_until for task in tasks))) > now:
        result.wake(until)
        return Wait.USAGE_LIMIT
    night = night_began(policy, now)
    spent = sum(task.night_tokens for task in tasks if task.night == night)
    if queue.night_tokens and spent >= queue.night_tokens:
        result.wake(next_time(now, [queue.hours[0] if queue.hours else NOON], zone))
        return Wait.NIGHT_TOKENS
    return None


def _grant_wait(task: Task, policy: Policy, starts: list[float], result: Schedule) -> Wait | None:
    """A thread starts only once, so `start` counts a project's tasks within `expires`."""
    if (rule := policy.projects.get(task.project)) is None:
        return Wait.NO_PROJECT
    if not (allowed := rule.allow.get(Action.START)):
        return Wait.NO_GRANT
    if task.started_at or len(starts) < allowed:
        return None
    result.wake(starts[0] + rule.expires)
    return Wait.GRANT_SPENT


def _order_wait(earlier: Watch | None) -> Wait | None:
    """A task that is not among the watches has been closed."""
    state = earlier.task_state if earlier else TaskState.PROMOTED
    if state in (TaskState.VERIFIED, TaskState.PROMOTED):
        return None
    return Wait.AFTER_DROPPED if state is TaskState.DROPPED else Wait.AFTER
