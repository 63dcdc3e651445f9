"""The morning summary: which thread belongs under which heading."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from ..model.enums import Action, Sight, State, TurnStatus, Verdict
from ..model.pages import WAITS_ON_A_PERSON, Page, PageKind, Quiet
from ..model.step import Event, Step
from ..model.task import TaskState
from ..model.watch import Tally, Watch


class Heading(StrEnum):
    TASKS = "tasks"
    VERIFIED = "verified"
    NEEDS_REVIEW = "needs_review"
    FINISHED = "finished"
    FAILED = "failed"
    STALLED = "stalled"
    OUT_OF_SIGHT = "out_of_sight"
    STOPPED = "stopped"
    RUNNING = "running"
    ELSEWHERE = "elsewhere"


_NEEDS_A_PERSON = {*WAITS_ON_A_PERSON, PageKind.UNDELIVERED, PageKind.REJECTED, PageKind.BREACH}


@dataclass
class Summary:
    since: float
    now: float
    waiting: list[tuple[Watch, Page]] = field(default_factory=list)  # the longest wait first
    sections: dict[str, list[Watch]] = field(default_factory=dict)
    interventions: Counter[Action] = field(default_factory=Counter)
    waited: float = 0
    tokens: int = 0
    task_ids: dict[str | None, str] = field(default_factory=dict)  # by key


def summarise(watches: Iterable[Watch], since: float, now: float) -> Summary:
    summary = Summary(since, now, sections={name: [] for name in Heading})
    for watch in watches:
        summary.task_ids |= {watch.task.key: watch.task.id} if watch.task else {}
        tally = watch.tally
        summary.interventions.update(tally.interventions)
        summary.tokens += tally.tokens
        summary.waited += tally.waited + (now - tally.waiting_since if tally.waiting_since else 0)
        if watch.task and (watch.task.closed_at or now) >= since:
            summary.sections[Heading.TASKS].append(watch)
        if not watch.watched:
            continue
        summary.waiting += [(watch, page) for page in watch.pages.values() if needs_a_person(page)]
        if not watch.task and (name := heading(watch, since)):
            summary.sections[name].append(watch)
    summary.waiting.sort(key=lambda item: item[1].cause.since)
    summary.sections[Heading.TASKS].sort(key=lambda watch: list(TaskState).index(watch.task_state))
    return summary


def needs_a_person(page: Page) -> bool:
    return page.cause.kind in _NEEDS_A_PERSON and page.outcome is None


def heading(watch: Watch, since: float) -> Heading | None:
    turn, state = watch.turn, watch.state
    if watch.sight is Sight.FOREIGN:
        return Heading.ELSEWHERE if watch.sight_since >= since else None
    if watch.running:
        if state is State.AMBIGUOUS:
            return Heading.OUT_OF_SIGHT
        if state is State.ATTENTION:
            return None
        looping = any(page.cause.kind is PageKind.LOOP for page in watch.pages.values())
        return Heading.STALLED if watch.stall or looping else Heading.RUNNING
    if turn is None or watch.waits:
        return None
    if watch.end and watch.end.phase.under_way:
        return Heading.RUNNING
    recent = (turn.ended_at or 0) >= since
    if state is State.TERMINAL:
        return Heading.VERIFIED if recent else None
    if turn.status is TurnStatus.FAILED or watch.verdict is Verdict.FAILED:
        return Heading.FAILED if recent or watch.open_pages else None
    if watch.verdict is Verdict.NEEDS_REVIEW:
        return Heading.NEEDS_REVIEW if recent or watch.open_pages else None
    if not recent:
        return None
    return Heading.FINISHED if turn.status is TurnStatus.COMPLETED else Heading.STOPPED


def held_for_summary(watch: Watch) -> list[str]:
    """The ids of the pages that quiet hours hold back for the next summary."""
    return [page.id for page in watch.pages.values() if page.quiet is Quiet.QUIET_HOURS]


def has_a_period_to_close(watch: Watch) -> bool:
    return watch.tally != Tally() or bool(held_for_summary(watch))


def close_period(step: Step, told_of: Container[str]) -> None:
    """A scheduled summary has gone out. The pages in it stay quiet, and the totals restart."""
    watch = step.watch
    for page in watch.pages.values():
        if page.quiet is Quiet.QUIET_HOURS and page.id in told_of:
            page.quiet = Quiet.SUMMARISED
            step.note(Event.QUIET, page=page.id, kind=page.cause.kind, why=Quiet.SUMMARISED)
    watch.tally = Tally(waiting_since=watch.tally.waiting_since and step.now)
