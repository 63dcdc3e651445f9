"""One reminder covers all that waits. While nobody answers, it is edited and rings no more."""

from dataclasses import replace
from typing import NamedTuple

from ...adapters.chats import Chat
from ...adapters.messages import Button, Card, Section
from ...adapters.store.outbox import Entry, Kind, Priority
from ...supervisor.model.commands import Command
from ...supervisor.model.pages import WAITS_ON_A_PERSON, Page, Resolution
from ...supervisor.model.verbs import Verb
from ...supervisor.model.watch import Watch
from ...templates.words import say
from ..engine.engine import Engine
from .audience import Audience
from .buttons import KeyFor
from .cards import named

MOST_LISTED = 15
RINGS_AGAIN = 12 * 3600  # even if nobody has answered

Waiting = list[tuple[Watch, Page]]


class Latest(NamedTuple):
    subject: str
    rang_at: float
    unanswered: int  # how often the chat has rung, from that reminder until a person settled a page
    pages: list[str]


def note_closed(engine: Engine, chat: Chat, page: Page) -> None:
    outcome = page.outcome
    by_a_person = outcome and (outcome.by or outcome.what == Resolution.ANSWERED_ELSEWHERE)
    if by_a_person and (latest := _latest(engine, chat)).unanswered:
        _store(engine, chat, latest._replace(unanswered=0))


def settled(engine: Engine, chat: Chat, page: Page) -> Entry | None:
    """The latest reminder's edit, if this page was the last of those that it lists."""
    latest = _latest(engine, chat)
    if not page.outcome or page.id not in latest.pages:
        return None
    if any(each.id in latest.pages for w in engine.watches.current() for each in w.open_pages):
        return None
    row = engine.store.outbox.find(chat.name, latest.subject)
    card = Card((Section(say("pages.reminder_settled")),), closed=True)
    return replace(row, card=card) if row and row.ref else None


def note_rung(engine: Engine, chat: Chat) -> None:
    """A new page calls a person to the chat as well as a further reminder would."""
    if 0 < (latest := _latest(engine, chat)).unanswered < engine.policy.reminders:
        _store(engine, chat, latest._replace(unanswered=latest.unanswered + 1))


def waiting(engine: Engine, audience: Audience, chat: Chat) -> Waiting:
    now = engine.clock.now()
    return [
        (watch, page)
        for watch in engine.watches.current()
        if watch.muted_until <= now
        for page in watch.open_pages
        if page.posted_at and page.cause.kind in WAITS_ON_A_PERSON and not page.snoozed_until
        if chat in audience.chats(watch, page)
    ]


def reminder(
    engine: Engine,
    audience: Audience,
    chat: Chat,
    due: tuple[Watch, Page],
    key_for: KeyFor,
    now: float,
) -> Entry | None:
    """Return the reminder for a page that is due, unless that has only just been covered."""
    latest, policy, (watch, page) = _latest(engine, chat), engine.policy, due
    age, covered = abs(now - latest.rang_at), page.id in latest.pages
    spent = latest.unanswered >= policy.reminders and age < RINGS_AGAIN
    if covered and (spent or age < policy.remind):
        return None
    pages = {each.id: (other, each) for other, each in (due, *waiting(engine, audience, chat))}
    ignored = age < RINGS_AGAIN and not pages.keys().isdisjoint(latest.pages)
    if not (spent and ignored):
        rung = latest.unanswered + 1 if ignored else 1
        latest = Latest(f"reminder:{page.id}:{page.reminders}", now, rung, [])
    _store(engine, chat, latest._replace(pages=list(pages)))

    longest_first = sorted(pages.values(), key=lambda pair: pair[1].cause.since)
    lines = [
        say("pages.waiting", watch=named(w, chat.excerpts), page=p, waited=now - p.cause.since)
        for w, p in longest_first[:MOST_LISTED]
    ]
    entry = Entry(chat.name, latest.subject, Kind.REMINDER, Priority.PAGE, Card(()))
    if len(pages) == 1:
        card = Card((Section(say("pages.reminder", line=lines[0]), "title"),))
        return replace(entry, card=card, handle=watch.handle, page=page.id)
    lines += [say("replies.more", number=len(pages) - MOST_LISTED)] * (len(pages) > MOST_LISTED)
    title = Section(say("pages.reminders", total=len(pages)), "title")
    show = Button(say("pages.button", name=Verb.SHOW), key_for(Command(Verb.SHOW)))
    return replace(entry, card=Card((title, Section("\n".join(lines))), ((show,),)))


def _latest(engine: Engine, chat: Chat) -> Latest:
    stored = engine.store.db.get(f"reminder:{chat.name}")
    return Latest(*stored) if stored else Latest("", 0, 0, [])


def _store(engine: Engine, chat: Chat, latest: Latest) -> None:
    engine.store.db.set(f"reminder:{chat.name}", latest)
