"""The morning summary: which thread belongs under which heading."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from ..model.enums import Action, Sight, State, TurnStatus, Verdict
from ..model.pages import WAITS_ON_A_PERSON, Page, PageKind, Quiet
from ..model.step import Step
from ..model.watch import Tally, Watch
from ..model.work import Phase


@dataclass
class Summary:
    since: float
    now: float
    waiting: list[tuple[Watch, Page]] = field(default_factory=list)  # the longest wait first
    sections: dict[str, list[Watch]] = field(default_factory=dict)
    interventions: Counter[Action] = field(default_factory=Counter)
    waited: float = 0
    tokens: int = 0


SECTIONS = (
    "verified",
    "needs_review",
    "finished",
    "failed",
    "stalled",
    "out_of_sight",
    "stopped",
    "running",
    "elsewhere",
)
_NEEDS_A_PERSON = {*WAITS_ON_A_PERSON, PageKind.UNDELIVERED, PageKind.REJECTED, PageKind.BREACH}


def summarise(watches: Iterable[Watch], since: float, now: float) -> Summary:
    summary = Summary(since, now, sections={name: [] for name in SECTIONS})
    for watch in watches:
        tally = watch.tally
        summary.interventions.update(tally.interventions)
        summary.tokens += tally.tokens
        summary.waited += tally.waited + (now - tally.waiting_since if tally.waiting_since else 0)
        if not watch.watched:
            continue
        waiting = [page for page in watch.pages.values() if needs_a_person(page)]
        summary.waiting += [(watch, page) for page in waiting]
        if section := _section(watch, since):
            summary.sections[section].append(watch)
    summary.waiting.sort(key=lambda item: item[1].cause.since)
    return summary


def needs_a_person(page: Page) -> bool:
    return page.cause.kind in _NEEDS_A_PERSON and page.outcome is None


def _section(watch: Watch, since: float) -> str | None:
    turn, state = watch.turn, watch.state
    if watch.sight is Sight.FOREIGN:
        return "elsewhere" if watch.sight_since >= since else None
    if watch.running:
        if state is State.AMBIGUOUS:
            return "out_of_sight"
        if state is State.ATTENTION:
            return None
        looping = any(page.cause.kind is PageKind.LOOP for page in watch.pages.values())
        return "stalled" if watch.stall or looping else "running"
    if turn is None or watch.waits:
        return None
    recent = (turn.ended_at or 0) >= since
    end = watch.end
    if end and end.phase in (Phase.READING, Phase.VERIFYING, Phase.DUE):
        return "running"
    still_open = any(page.outcome is None for page in watch.pages.values())
    if state is State.TERMINAL:
        return "verified" if recent else None
    if turn.status is TurnStatus.FAILED or watch.verdict is Verdict.FAILED:
        return "failed" if recent or still_open else None
    if watch.verdict is Verdict.NEEDS_REVIEW:
        return "needs_review" if recent or still_open else None
    if not recent:
        return None
    return "finished" if turn.status is TurnStatus.COMPLETED else "stopped"


def held_for_it(watch: Watch) -> list[str]:
    """The pages that quiet hours hold, and that a summary would tell of."""
    return [page.id for page in watch.pages.values() if page.quiet is Quiet.QUIET_HOURS]


def has_a_period_to_close(watch: Watch) -> bool:
    return watch.tally != Tally() or bool(held_for_it(watch))


def close_period(step: Step, told_of: Container[str]) -> None:
    """A scheduled summary has gone out: it tells of what quiet hours held, and counts restart."""
    watch = step.watch
    for page in watch.pages.values():
        if page.quiet is Quiet.QUIET_HOURS and page.id in told_of:
            page.quiet = Quiet.SUMMARISED
            step.note("quiet", page=page.id, kind=page.cause.kind, why=Quiet.SUMMARISED)
    watch.tally = Tally(waiting_since=watch.tally.waiting_since and step.now)
