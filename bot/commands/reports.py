"""The verbs that only read: `show`, `why`, `log`, `checkpoint`, `summary` and `help`."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from ...adapters.messages import Card, Section
from ...adapters.store.outbox import Entry, Kind, Priority
from ...supervisor.model.commands import Caller, Command
from ...supervisor.model.enums import Reason
from ...supervisor.model.pages import WAITS_ON_A_PERSON
from ...supervisor.model.verbs import Verb
from ...supervisor.model.watch import Watch
from ...supervisor.paging.summary import summarise
from ...supervisor.watching import operator
from ...supervisor.watching.ended import Wanted
from ...templates.untrusted import label, safe
from ...templates.words import say
from ..engine import views
from ..paging import digest_card
from ..paging.cards import page_card
from ..paging.pager import viewer_of
from ..paging.quoting import Viewer
from ..paging.schedule import period_start
from ..paging.summary_card import summary_card
from . import checkpoint_view
from .context import Bot, Facts, Origin, Reply, handler, on_its_machine, perform, perform_each, said
from .status import conditions, discover

MOST_SHOWN = 10
MOST_ENTRIES = 200
ENTRIES_IN_CHAT = 15
WHY_IN_CHAT = 8
NOTE_IN_CHAT = 80  # so that all the entries fit in one message
_WHY_EVENTS = (
    *("baseline", "checkpoint", "decision", "verification", "instruction"),
    *("paged", "reminded", "escalated", "snoozed", "closed", "quiet", "unconfirmed"),
    *("no_progress", "breach", "recovered", "muted", "unmuted"),
)
_BOOKKEEPING = ("baseline", "checkpoint", "instruction")
_LOG_EVENTS = (
    *("intervention", "delivery", "refused", "ignored", "joined", "renewed", "held", "lapsed"),
    *("accepted", "rejected", "dismissed", "snoozed", "muted", "unmuted"),
    *("watched", "unwatched", "here", "away", "pairing", "handoff", "acknowledged", "source"),
    *("reloaded", "queued", "obstructed", "reopened", "promoting", "promoted", "dropped"),
)


@handler(Verb.SHOW)
async def show(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine, chat = bot.engine, origin.chat
    target = bot.target(command) if command.thread else None
    watches = [target] if target else bot.watches(lambda ended: ended.can_be_shown)
    found = [
        (watch, page)
        for watch in watches
        for page in watch.pages.values()
        if not page.settled and (command.thread or page.cause.kind in WAITS_ON_A_PERSON)
    ]
    if of_a_digest := bool(chat and digest_card.is_pressed(command)):
        listed = digest_card.to_show(engine, command, origin.caller.channel)
        found = [(watch, page) for watch, page in listed if bot.is_own(watch)][:MOST_SHOWN]
    if not found:
        handle = target and target.handle
        return said(origin.say("replies.nothing_to_show", handle=handle), pages=[])
    shown, sections, pages = found[:MOST_SHOWN] if chat else found, [], []
    if engine.lease.held():
        unseen = [(watch, page) for watch, page in shown if page.outcome or not page.seen_at]
        jobs = [(w, Command(Verb.SHOW, w.handle, page=page.id)) for w, page in unseen]
        await perform_each(bot, jobs, origin)
    for watch, listed in shown:
        page = watch.pages.get(listed.cause.key, listed)  # a node's report replaces the object
        if chat:
            bot.pager.put_copy(watch, page, chat, origin.id, origin.caller.message, of_a_digest)
        else:
            card = page_card(watch, page, origin.viewer, None)
            sections += [*card.sections, Section(f"{say('replies.page_id', id=page.id)}\n")]
            names = {"handle": watch.handle, "page": page.id, "kind": page.cause.kind}
            proof = page.cause.verification and page.cause.verification.proof
            pages.append(names | {"proof": proof, "text": card.text})
    if more := len(found) - len(shown):
        sections.append(Section(say("replies.more", number=more)))
    return Reply({"ok": True, "pages": pages}, Card(tuple(sections)) if sections else None)


@on_its_machine(Verb.SHOW)
async def _show(bot: Bot, watch: Watch, command: Command, origin: Origin) -> None:
    with bot.engine.step(watch) as step:
        if (page := watch.page(command.page)) and not page.settled:
            operator.show(step, page)


@handler(Verb.WHY, Verb.LOG)
async def history(bot: Bot, command: Command, origin: Origin) -> Reply:
    why = command.verb is Verb.WHY
    handle = bot.target(command).handle if why or command.thread else None
    most = ENTRIES_IN_CHAT if origin.chat else MOST_ENTRIES
    events = _WHY_EVENTS if why else _LOG_EVENTS
    if why and origin.chat:
        events, most = [event for event in events if event not in _BOOKKEEPING], WHY_IN_CHAT
    entries = bot.engine.store.journal.latest(handle, events, MOST_ENTRIES)
    if origin.chat and bot.pager.audience.divided:
        named = {entry["handle"] for entry in entries}
        own = {watch.handle for watch in bot.watches(lambda ended: ended.handle in named)}
        own = own | ({None} if bot.sees_the_machine else set())
        entries = [entry for entry in entries if entry["handle"] in own]
    entries = entries[-most:]
    for entry in entries:
        if (note := entry.pop("note", "")) and origin.viewer.excerpts:
            entry["note"] = label(note, NOTE_IN_CHAT) if origin.chat else note
    zone = bot.engine.policy.timezone
    lines = [
        say("journal.short_line" if why and origin.chat else "journal.line", entry=entry, zone=zone)
        for entry in entries
    ]
    data = {"entries": [entry | {"at": views.timestamp(entry["at"])} for entry in entries]}
    text = "\n".join(lines) or say("journal.no_pages" if why else "journal.no_actions")
    return Reply(data, Card((Section(text),)), handle=handle)


@handler(Verb.CHECKPOINT)
async def checkpoint(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    data = json.loads(json.dumps(await perform(bot, watch, command, origin)))
    (target,) = data["targets"]
    target |= {"host_id": watch.host, "handle": watch.handle}  # a node knows it by other names
    text = safe(origin.say("corrections.checkpoint", watch=watch, target=target, whole=data))
    return Reply(data, Card((Section(text),)), handle=watch.handle)


@on_its_machine(Verb.CHECKPOINT)
async def _checkpoint(bot: Bot, watch: Watch, command: Command, origin: Origin) -> Facts:
    whole = checkpoint_view.checkpoint(bot.engine.peek(watch), bot.engine.store.installation)
    return cast(Facts, whole)


@handler(Verb.SUMMARY)
async def summary(bot: Bot, command: Command, origin: Origin) -> Reply:
    await discover(bot)
    await bot.look_at_verdicts()
    if command.send:
        bot.require_the_machine()
        bot.require_lease()
        post_summary(bot, f"summary:{origin.id or bot.engine.clock.now()}")
        if origin.chat:
            return Reply({"ok": True})
    watches = bot.watches(_of_the_period(bot))
    card = _summary(bot, watches, origin.viewer, buttons=origin.chat is not None)
    if command.send:
        sent = say("replies.summary_sent", channels=list(bot.pager.workers))
        card = Card((*card.sections, Section(f"\n{sent}")))
    return Reply({"ok": True, "text": card.text}, card)


def post_summary(bot: Bot, subject: str, late: bool = False) -> None:
    with bot.engine.store.db.transaction():
        for chat in bot.pager.chats:
            watches = list(bot.pager.audience.watches(chat, also=_of_the_period(bot)))
            # Someone who only stands in for others is not sent an empty summary each day.
            if watches or chat in bot.pager.audience.first_in_line:
                reader = Origin(Caller(chat.name, min(chat.operators, default=""), ""), 0, chat)
                theirs = replace(bot, sender=reader)  # so that it tells of their own mute
                card = _summary(theirs, watches, viewer_of(chat), buttons=True, late=late)
                bot.pager.put(Entry(chat.name, subject, Kind.REPLY, Priority.PAGE, card))


def _of_the_period(bot: Bot) -> Wanted:
    """A task that ended before it is still named by those that wait for it."""
    since = period_start(bot.engine)
    awaited = {watch.task.after for watch in bot.engine.watches.at_hand() if watch.task}
    return lambda ended: (
        ended.is_listed(since)
        or ended.has_a_period_to_close
        or (ended.task and ended.task.key in awaited)
    )


def _summary(
    bot: Bot, watches: Iterable[Watch], viewer: Viewer, buttons: bool, late: bool = False
) -> Card:
    engine = bot.engine
    summary = summarise(watches, period_start(engine), engine.clock.now())
    key_for = bot.pager.key_for if buttons else None
    return summary_card(
        summary, engine.policy.timezone, viewer, key_for, conditions(bot, viewer.prefix), late
    )


@handler(Verb.HELP)
async def help_text(bot: Bot, command: Command, origin: Origin) -> Reply:
    short = origin.chat and command.text != "all"
    text = origin.say("help.usual" if short else "help.all", verbs=list(Verb), reasons=list(Reason))
    if origin.viewer.prefix == "/":  # Telegram's command names have no hyphens
        for verb in Verb:
            text = text.replace(verb, verb.replace("-", "_"))
    return said(text, verbs=list(Verb))
