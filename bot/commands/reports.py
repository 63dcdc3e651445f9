"""The commands that only tell."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from ...adapters.agents import HostUnavailable
from ...adapters.messages import Card, Section, weight
from ...adapters.problems import Problem
from ...adapters.store.outbox import Entry, Priority
from ...supervisor import grants, operator
from ...supervisor.commands import Command, Verb
from ...supervisor.pages import WAITS_ON_A_PERSON
from ...supervisor.summary import summarise
from ...supervisor.vocabulary import Reason, Sight, State
from ...supervisor.watch import Watch
from ...templates.words import say
from .. import views
from ..hosts import LOCAL
from ..paging.cards import Reader, page_card
from ..paging.folding import FOLD_WEIGHT
from ..paging.pager import reader_of
from ..paging.schedule import period_start
from ..paging.summary_card import summary_card
from .context import Bot, Origin, Reply, said

DISCOVERY_WAIT = 2
MOST_SHOWN = 10
_ORDER = (
    State.ATTENTION,
    State.FAILED,
    State.PROGRESSING,
    State.IDLE,
    State.AMBIGUOUS,
    State.TERMINAL,
)
_WHY_EVENTS = (
    *("baseline", "checkpoint", "decision", "verification", "instruction"),
    "paged",
    "reminded",
    "closed",
    "quiet",
    "no_progress",
    "recovered",
    "unconfirmed",
    "muted",
    "unmuted",
)
_LOG_EVENTS = (
    *("accepted", "rejected"),
    *("intervention", "delivery", "refused", "ignored", "joined", "renewed", "held", "lapsed"),
    *("dismissed", "muted", "unmuted", "watched", "unwatched", "here", "away"),
)


async def discover(bot: Bot) -> None:
    """Threads of other processes are not pushed, so they are looked for when someone asks."""
    with suppress(TimeoutError, HostUnavailable):
        async with asyncio.timeout(DISCOVERY_WAIT):
            await asyncio.gather(
                *(h.agent.discover() for h in bot.hosts.values() if h.state.attached)
            )


def _explained(problem: Problem | None) -> str | None:
    return problem and say(f"problems.{problem.name}", detail=problem.detail)


def _links(bot: Bot) -> tuple[list[views.Json], list[views.Json]]:
    outbox, day_ago = bot.engine.store.outbox, bot.engine.clock.now() - 86400
    hosts = [
        {
            "hostId": host.id,
            "name": host.id,
            "connected": host.state.attached,
            "capabilities": sorted(host.state.capabilities) if host.state.attached else [],
            "problem": _explained(host.state.problem),
        }
        for host in bot.hosts.values()
    ]
    channels = [
        {
            "name": name,
            "problem": _explained(courier.problem or bot.listening.get(name)),
            "queued": outbox.unsent(name),
            "unconfirmed": outbox.count_unconfirmed(name, day_ago),
        }
        for name, courier in bot.pager.couriers.items()
    ]
    return hosts, channels


def _conditions(bot: Bot, prefix: str) -> str:
    engine, (hosts, channels) = bot.engine, _links(bot)
    now, zone = engine.clock.now(), engine.policy.timezone
    return say(
        "replies.conditions", desk=engine.desk, links=hosts + channels, now=now, zone=zone, p=prefix
    )


def _fitting(lines: Sequence[str], origin: Origin, room: int) -> list[str]:
    """As many lines as one chat message takes."""
    if origin.chat:
        for count, line in enumerate(lines):
            if (room := room - weight(line)) < 0:
                return [*lines[:count], say("replies.more", number=len(lines) - count)]
    return list(lines)


async def status(bot: Bot, command: Command, origin: Origin) -> Reply:
    await discover(bot)
    engine, (hosts, channels) = bot.engine, _links(bot)
    watches = (
        [bot.target(command)]
        if command.thread
        else [w for w in engine.watches.values() if w.watched]
    )
    threads = {watch.handle: views.thread(engine.peek(watch)) for watch in watches}
    data = {
        "connected": LOCAL in bot.hosts and bot.hosts[LOCAL].state.attached,
        "threads": list(threads.values()),
        "running": engine.lease.held(),
        "here": engine.desk.here,
        "hosts": hosts,
        "channels": channels,
    }
    head = [origin.say("replies.status_head", running=data["running"], total=len(watches))]
    head += filter(None, [_conditions(bot, origin.reader.prefix)])
    if command.thread:
        lines = [
            threads[watches[0].handle]["line"],
            _detail(bot, watches[0], threads[watches[0].handle]),
        ]
        head = head[data["running"] :]
    else:
        watches.sort(
            key=lambda w: (w.sight is Sight.FOREIGN, _ORDER.index(w.state), -int(w.handle[1:]))
        )
        lines = [threads[watch.handle]["line"] for watch in watches]
    text = "\n".join(_fitting([*head, *lines], origin, FOLD_WEIGHT))
    return Reply(data, Card((Section(text),)), handle=watches[0].handle if command.thread else None)


def _detail(bot: Bot, watch: Watch, view: views.Json) -> str:
    step = bot.engine.peek(watch)
    return say(
        "replies.thread_detail",
        view=view,
        expires=grants.expires_at(step),
        muted_until=watch.muted_until,
        now=step.now,
        zone=step.moment.policy.timezone,
    )


async def show(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine, chat = bot.engine, origin.chat
    watches = [bot.target(command)] if command.thread else list(engine.watches.values())
    found = [
        (watch, page)
        for watch in watches
        for page in watch.pages.values()
        if not page.settled and (command.thread or page.cause.kind in WAITS_ON_A_PERSON)
    ]
    if not found:
        return said(
            origin.say("replies.nothing_to_show", handle=command.thread and watches[0].handle),
            pages=[],
        )
    shown, sections, pages = found[:MOST_SHOWN] if chat else found, [], []
    for watch, page in shown:
        if engine.lease.held():
            with engine.step(watch) as step:
                operator.show(step, page)
        if chat:
            subject, card = f"copy:{origin.id}:{page.id}", bot.pager.card(watch, page, chat)
            reply_to = origin.caller.message
            bot.pager.put(
                Entry(
                    chat.name,
                    subject,
                    "copy",
                    Priority.PAGE,
                    card,
                    watch.handle,
                    page.id,
                    reply_to=reply_to,
                )
            )
        else:
            card = page_card(watch, page, origin.reader, None)
            sections += [*card.sections, Section(f"{say('replies.page_id', id=page.id)}\n")]
            pages.append(
                {
                    "handle": watch.handle,
                    "page": page.id,
                    "kind": page.cause.kind,
                    "text": card.text,
                }
            )
    if more := len(found) - len(shown):
        sections.append(Section(say("replies.more", number=more)))
    return Reply({"ok": True, "pages": pages}, Card(tuple(sections)) if sections else None)


async def history(bot: Bot, command: Command, origin: Origin) -> Reply:
    why = command.verb is Verb.WHY
    handle = bot.target(command).handle if why or command.thread else None
    most = 15 if origin.chat else 200
    entries = bot.engine.store.journal.latest(handle, _WHY_EVENTS if why else _LOG_EVENTS, most)
    lines = [say("journal.line", entry=entry, zone=bot.engine.policy.timezone) for entry in entries]
    data = {"entries": [entry | {"at": views.timestamp(entry["at"])} for entry in entries]}
    text = "\n".join(lines) or say("journal.no_pages" if why else "journal.no_actions")
    return Reply(data, Card((Section(text),)), handle=handle)


def _summary(bot: Bot, reader: Reader, buttons: bool, late: bool = False) -> Card:
    engine = bot.engine
    summary = summarise(engine.watches.values(), period_start(engine), engine.clock.now())
    key_for = bot.pager.key_for if buttons else None
    return summary_card(
        summary, engine.policy.timezone, reader, key_for, _conditions(bot, reader.prefix), late
    )


def post_summary(bot: Bot, subject: str, late: bool = False) -> None:
    with bot.engine.store.db.transaction():
        for name, courier in bot.pager.couriers.items():
            card = _summary(bot, reader_of(courier.chat), buttons=True, late=late)
            bot.pager.put(Entry(name, subject, "reply", Priority.PAGE, card))


async def summary(bot: Bot, command: Command, origin: Origin) -> Reply:
    await discover(bot)
    if command.send:
        bot.require_lease()
        post_summary(bot, f"summary:{origin.id or bot.engine.clock.now()}")
        if origin.chat:
            return Reply({"ok": True})
    card = _summary(bot, origin.reader, buttons=origin.chat is not None)
    if command.send:
        sent = say("replies.summary_sent", channels=list(bot.pager.couriers))
        card = Card((*card.sections, Section(f"\n{sent}")))
    return Reply({"ok": True, "text": card.text}, card)


async def help_text(bot: Bot, command: Command, origin: Origin) -> Reply:
    text = origin.say("help.all", verbs=list(Verb), reasons=list(Reason))
    if origin.reader.prefix == "/":  # Telegram's command names have no hyphens
        text = text.replace("approve-handoff", "approve_handoff")
    return said(text, verbs=list(Verb))
