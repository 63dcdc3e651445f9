"""One reminder covers all that waits. While nobody answers, it is edited and rings no more."""

from typing import NamedTuple

from ...adapters.messages import Card, Section
from ...adapters.store.outbox import Entry, Kind, Priority
from ...supervisor.model.pages import WAITS_ON_A_PERSON, Page, Resolution
from ...supervisor.model.watch import Watch
from ...templates.words import say
from ..engine.engine import Engine

MOST_LISTED = 15
RINGS_AGAIN = 12 * 3600  # even if nobody has answered
_KEY = "reminder"


class Latest(NamedTuple):
    subject: str
    rang_at: float
    unanswered: int  # how many have rung since a person last settled a page
    pages: list[str]


def note_closed(engine: Engine, page: Page) -> None:
    outcome = page.outcome
    by_a_person = outcome and (outcome.by or outcome.what == Resolution.ANSWERED_ELSEWHERE)
    if by_a_person and (latest := _latest(engine)).unanswered:
        engine.store.db.set(_KEY, latest._replace(unanswered=0))


def reminder(engine: Engine, watch: Watch, page: Page, now: float) -> Entry | None:
    """Return the reminder, for no channel yet, unless this page has only just been covered."""
    latest, policy = _latest(engine), engine.policy
    age, covered = abs(now - latest.rang_at), page.id in latest.pages
    spent = latest.unanswered >= policy.reminders and age < RINGS_AGAIN
    if covered and (spent or age < policy.remind):
        return None
    waiting = {page.id: (watch, page)} | {
        each.id: (other, each)
        for other in engine.watches.values()
        if other.muted_until <= now
        for each in other.open_pages
        if each.posted_at and each.cause.kind in WAITS_ON_A_PERSON
    }
    ignored = age < RINGS_AGAIN and not waiting.keys().isdisjoint(latest.pages)
    if not (spent and ignored):
        rung = latest.unanswered + 1 if ignored else 1
        latest = Latest(f"reminder:{page.id}:{page.reminders}", now, rung, [])
    engine.store.db.set(_KEY, latest._replace(pages=list(waiting)))
    longest_first = sorted(waiting.values(), key=lambda pair: pair[1].cause.since)
    lines = [
        say("pages.reminder", watch=other, cause=each.cause, waited=now - each.cause.since)
        for other, each in longest_first[:MOST_LISTED]
    ]
    lines += [say("replies.more", number=len(waiting) - MOST_LISTED)] * (len(waiting) > MOST_LISTED)
    about = (watch.handle, page.id) if len(waiting) == 1 else (None, None)
    card = Card((Section("\n".join(lines), "title"),))
    return Entry("", latest.subject, Kind.REMINDER, Priority.PAGE, card, *about)


def _latest(engine: Engine) -> Latest:
    stored = engine.store.db.get(_KEY)
    return Latest(*stored) if stored else Latest("", 0, 0, [])
