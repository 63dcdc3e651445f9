"""The summary, on request or on schedule."""

from ...adapters.messages import Card, Section
from ...adapters.store.outbox import Entry, Priority
from ...supervisor.model.commands import Command
from ...supervisor.paging.summary import summarise
from ...templates.words import say
from ..paging.cards import Viewer
from ..paging.pager import viewer_of
from ..paging.schedule import period_start
from ..paging.summary_card import summary_card
from .context import Bot, Origin, Reply
from .links import conditions
from .status import discover


def _summary(bot: Bot, viewer: Viewer, buttons: bool, late: bool = False) -> Card:
    engine = bot.engine
    summary = summarise(engine.watches.values(), period_start(engine), engine.clock.now())
    key_for = bot.pager.key_for if buttons else None
    return summary_card(
        summary, engine.policy.timezone, viewer, key_for, conditions(bot, viewer.prefix), late
    )


def post_summary(bot: Bot, subject: str, late: bool = False) -> None:
    with bot.engine.store.db.transaction():
        for name, worker in bot.pager.workers.items():
            card = _summary(bot, viewer_of(worker.chat), buttons=True, late=late)
            bot.pager.put(Entry(name, subject, "reply", Priority.PAGE, card))


async def summary(bot: Bot, command: Command, origin: Origin) -> Reply:
    await discover(bot)
    if command.send:
        bot.require_lease()
        post_summary(bot, f"summary:{origin.id or bot.engine.clock.now()}")
        if origin.chat:
            return Reply({"ok": True})
    card = _summary(bot, origin.viewer, buttons=origin.chat is not None)
    if command.send:
        sent = say("replies.summary_sent", channels=list(bot.pager.workers))
        card = Card((*card.sections, Section(f"\n{sent}")))
    return Reply({"ok": True, "text": card.text}, card)
