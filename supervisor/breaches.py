"""Changes in the worktree that a watch rule prohibits, or that lie outside its scope."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from .model.enums import Reason
from .model.step import Event, Step
from .model.watch import Breach, Watch

LOOK_EVERY = 5  # at most, while a turn runs
LOOK_FOR_UNDOING = 30  # between turns, while a breach stands
MOST_PATHS = 20
MOST_FOLLOWED = 1000  # a larger breach is not seen to be undone


class Altered(NamedTuple):
    path: str
    old: str  # identities of its content and mode
    new: str


@dataclass(frozen=True)
class TakeBase:
    """A job that takes the tree as the new base, since any changes are the owner's."""

    turn: str
    number: int
    between_turns: bool = False


@dataclass(frozen=True)
class Look:
    """A job that compares the tree with the base."""

    number: int


def mark(watch: Watch) -> str:
    """A value that changes whenever the agent may have changed a file."""
    progress = watch.progress
    return f"{watch.turn_id} {watch.running} {progress.writes + progress.tests}"


def wanted_job(step: Step) -> TakeBase | Look | None:
    watch, rule, guard = step.watch, step.moment.rule, step.watch.guard
    if not (rule.prohibit or rule.scope) or not (watch.watched and watch.in_sight):
        return None
    if watch.task and (watch.task.closed or not watch.work.baseline or watch.task.moving):
        return None  # it has no worktree, or we are changing that ourselves
    # The owner may have edited files between two turns, which is no breach of the agent's.
    turn = watch.turn_id or ""
    if guard.based_for != turn and (guard.rested or guard.base is None):
        return TakeBase(turn, guard.looks)
    if guard.base is None or watch.turn is None:
        return None
    if guard.looked == mark(watch):
        stands = guard.rested and guard.breaches
        due = stands and not step.defer_until(guard.looked_at + LOOK_FOR_UNDOING)
        return TakeBase(turn, guard.looks, between_turns=True) if due else None
    if watch.running and step.defer_until(guard.looked_at + LOOK_EVERY):
        return None
    return Look(guard.looks)


def base_taken(step: Step, job: TakeBase, tree: str | None, changes: Sequence[Altered]) -> None:
    """Store the new base. `tree` is None if the agent began work meanwhile, and the old stays."""
    guard = step.watch.guard
    if tree:
        guard.base = tree
        _drop_undone(step, changes)
    guard.looks += 1
    if job.between_turns:
        guard.looked_at = step.now
    else:
        guard.based_for, guard.rested = job.turn, not job.turn


def looked(
    step: Step, at: str, tree: str | None, found: Mapping[Reason, Sequence[Altered]]
) -> None:
    """Record a look. `found` holds the forbidden changes since the last one, by reason."""
    guard = step.watch.guard
    guard.looked, guard.looked_at, guard.looks = at, step.now, guard.looks + 1
    if tree is None:
        return
    for reason, changes in found.items():
        if reason not in guard.breaches:
            guard.breaches[reason] = Breach(guard.looks, step.now, (), 0)
            step.note(Event.BREACH, reason=reason, files=len(changes))
        breach = guard.breaches[reason]
        was = {change.path: change.old for change in changes} | breach.was
        guard.breaches[reason] = _with_files(breach, was)
    _drop_undone(step, [change for changes in found.values() for change in changes])
    guard.base = tree
    if at == mark(step.watch) and not step.watch.running:
        guard.based_for, guard.rested = step.watch.turn_id, True


def _with_files(breach: Breach, was: dict[str, str]) -> Breach:
    if breach.total > len(breach.was):
        return breach  # its files are not followed, so a further change may be an undoing
    followed = was if len(was) <= MOST_FOLLOWED else {}
    return replace(breach, paths=tuple(sorted(was)[:MOST_PATHS]), total=len(was), was=followed)


def _drop_undone(step: Step, changes: Sequence[Altered]) -> None:
    guard, now = step.watch.guard, {change.path: change.new for change in changes}
    for reason, breach in list(guard.breaches.items()):
        left = {path: old for path, old in breach.was.items() if now.get(path) != old}
        if len(left) < len(breach.was):
            guard.breaches[reason] = _with_files(breach, left)
        if not guard.breaches[reason].total:
            del guard.breaches[reason]


def forgive_settled(step: Step) -> None:
    """Forget each breach that a person has dealt with, so that only further changes page."""
    watch, guard = step.watch, step.watch.guard
    for reason, breach in list(guard.breaches.items()):
        if (page := watch.pages.get(breach.key(reason))) and page.outcome:
            del guard.breaches[reason]
