"""Changes in the worktree that a watch rule prohibits, or that lie outside its scope."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .step import Step
from .vocabulary import Reason
from .watch import Breach, Watch

LOOK_EVERY = 5  # at most, while a turn runs
MOST_PATHS = 20


@dataclass(frozen=True)
class TakeBase:
    turn: str


@dataclass(frozen=True)
class Look:
    base: str
    number: int


def mark(watch: Watch) -> str:
    """Differs whenever the agent may have changed a file."""
    progress = watch.progress
    return f"{watch.turn_id} {watch.running} {progress.writes + progress.tests}"


def wanted_job(step: Step) -> TakeBase | Look | None:
    watch, rule, guard = step.watch, step.moment.rule, step.watch.guard
    if not (rule.prohibit or rule.scope) or not (watch.watched and watch.in_sight):
        return None
    # The owner may have edited files between two turns, which is no breach of the agent's.
    turn = watch.turn_id or ""
    if guard.based_for is None or (guard.based_for != turn and guard.rested):
        return TakeBase(turn)
    if guard.base is None or watch.turn is None or guard.looked == mark(watch):
        return None
    if watch.running and not step.reached(guard.looked_at + LOOK_EVERY):
        return None
    return Look(guard.base, guard.looks)


def base_taken(step: Step, job: TakeBase, tree: str | None) -> None:
    """`tree` is None if the agent was quicker than the look, and the earlier base has to do."""
    guard = step.watch.guard
    guard.base, guard.based_for = tree or guard.base, job.turn
    guard.rested = not job.turn


def looked(step: Step, at: str, tree: str | None, found: Mapping[Reason, Sequence[str]]) -> None:
    guard = step.watch.guard
    guard.looked, guard.looked_at, guard.looks = at, step.now, guard.looks + 1
    if tree is None:
        return
    earlier, guard.tree, guard.breaches = guard.breaches, tree, {}
    for reason, paths in found.items():
        known = earlier.get(reason)
        number, since = (known.number, known.since) if known else (guard.looks, step.now)
        guard.breaches[reason] = Breach(number, since, tuple(paths[:MOST_PATHS]), len(paths))
        if known is None:
            step.note("breach", reason=reason, files=len(paths))
    if not found:
        guard.base = tree
    if at == mark(step.watch) and not step.watch.running:
        guard.based_for, guard.rested = step.watch.turn_id, not found


def forgive_settled(step: Step) -> None:
    """Once a person has dealt with it, only further changes are news."""
    watch, guard = step.watch, step.watch.guard
    pages = [watch.pages.get(breach.key(reason)) for reason, breach in guard.breaches.items()]
    if pages and all(page and page.outcome for page in pages):
        guard.base, guard.breaches = guard.tree, {}
        guard.rested = guard.looked == mark(watch) and not watch.running
