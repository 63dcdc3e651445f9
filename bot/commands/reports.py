"""`show`, `why`, `log` and `help`."""

from ...adapters.messages import Card, Section
from ...adapters.store.outbox import Entry, Priority
from ...supervisor.model.commands import Command, Verb
from ...supervisor.model.enums import Reason
from ...supervisor.model.pages import WAITS_ON_A_PERSON
from ...templates.words import say
from ..cli import LOCAL_COMMANDS
from ..engine import views
from ..paging.cards import page_card
from .acts import perform_each
from .context import Bot, Origin, Reply, said

MOST_SHOWN = 10
MOST_ENTRIES = 200
ENTRIES_IN_CHAT = 15
_WHY_EVENTS = (
    *("baseline", "checkpoint", "decision", "verification", "instruction"),
    *("paged", "reminded", "closed", "quiet", "unconfirmed"),
    *("no_progress", "breach", "recovered", "muted", "unmuted"),
)
_LOG_EVENTS = (
    *("intervention", "delivery", "refused", "ignored", "joined", "renewed", "held", "lapsed"),
    *("accepted", "rejected", "dismissed", "muted", "unmuted"),
    *("watched", "unwatched", "here", "away", "pairing", "handoff", "acknowledged", "source"),
    "reloaded",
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
    if engine.lease.held():
        unseen = [(watch, page) for watch, page in shown if page.outcome or not page.seen_at]
        jobs = [(w, Command(Verb.SHOW, w.handle, page=page.id)) for w, page in unseen]
        await perform_each(bot, jobs, origin)
    for watch, listed in shown:
        page = watch.pages.get(listed.cause.key, listed)  # a node's report replaces the object
        if chat:
            subject, card = f"copy:{origin.id}:{page.id}", bot.pager.card(watch, page, chat)
            reply_to = origin.caller.message
            bot.pager.put_parts(watch, page, chat, subject)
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
            card = page_card(watch, page, origin.viewer, None)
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
    most = ENTRIES_IN_CHAT if origin.chat else MOST_ENTRIES
    entries = bot.engine.store.journal.latest(handle, _WHY_EVENTS if why else _LOG_EVENTS, most)
    lines = [say("journal.line", entry=entry, zone=bot.engine.policy.timezone) for entry in entries]
    data = {"entries": [entry | {"at": views.timestamp(entry["at"])} for entry in entries]}
    text = "\n".join(lines) or say("journal.no_pages" if why else "journal.no_actions")
    return Reply(data, Card((Section(text),)), handle=handle)


async def help_text(bot: Bot, command: Command, origin: Origin) -> Reply:
    text = origin.say("help.all", verbs=list(Verb), others=LOCAL_COMMANDS, reasons=list(Reason))
    if origin.viewer.prefix == "/":  # Telegram's command names have no hyphens
        text = text.replace("approve-handoff", "approve_handoff")
    return said(text, verbs=list(Verb))
