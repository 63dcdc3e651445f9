"""After the clock is set back, what has happened seems yet to come, and each wait would grow."""

from dataclasses import replace

from ..model.step import Step
from ..model.work import Decision, Phase
from .transitions import PRESENCE


def bring_to_the_present(step: Step) -> None:
    """So a wait starts afresh at worst, however far the clock went."""
    watch, now = step.watch, step.now
    watch.progress.timed_from = min(watch.progress.timed_from, now)
    watch.sight_since = min(watch.sight_since, now)
    watch.present_until = min(watch.present_until, now + PRESENCE)
    watch.guard.looked_at = min(watch.guard.looked_at, now)
    for write in watch.writes:
        write.at = min(write.at, now)
    for page in watch.pages.values():
        if page.cause.since > now:
            page.cause = replace(page.cause, since=now)
        page.posted_at = page.posted_at and min(page.posted_at, now)
        page.reminded_at = page.reminded_at and min(page.reminded_at, now)
    if (stall := watch.stall) and not stall.exhausted:  # from then on, `since` names its page
        stall.since = min(stall.since, now)
        stall.steered_at = stall.steered_at and min(stall.steered_at, now)
    if turn := watch.turn:
        turn.ended_at = turn.ended_at and min(turn.ended_at, now)
    end = watch.end
    if end and end.phase is Phase.DUE and (instruction := end.instruction):
        latest = now + step.moment.policy.after
        if instruction.due_at > latest and instruction.decision is not Decision.RECOVER:
            end.instruction = replace(instruction, due_at=latest)
