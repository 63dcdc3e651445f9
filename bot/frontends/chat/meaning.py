"""Which command a chat message or a press stands for, given what it replies to."""

import re
from contextlib import suppress
from dataclasses import replace

from ....adapters.messages import Incoming
from ....adapters.store.outbox import Row
from ....supervisor.model.commands import Command, Verb
from ....supervisor.model.enums import Action, ErrorCode, Refusal
from ...commands import grammar
from ...commands.context import Bot, Origin

_MISTYPED_VERB = re.compile(r"/[\w-]+")  # a path has a further slash


def verb_of(message: Incoming) -> Verb | None:
    words = message.text.split(maxsplit=1)
    return Verb.named(words[0]) if words else None


def pressed(bot: Bot, button: str) -> Command:
    if command := bot.engine.store.buttons.command(button):
        return command
    raise Refusal(ErrorCode.WRONG_STATE, "unknown_page")


def replied_rows(bot: Bot, channel: str, message: Incoming) -> list[Row]:
    return bot.engine.store.outbox.at_ref(channel, message.reply_to) if message.reply_to else []


def typed(bot: Bot, message: Incoming, origin: Origin) -> tuple[Command, Origin]:
    rows = replied_rows(bot, origin.caller.channel, message)
    handles = {row.handle for row in rows}
    handle = handles.pop() if len(handles) == 1 else None
    if handle and len(rows) == 1 and rows[0].page and not message.to_thread:
        origin = replace(origin, replied_page=(handle, rows[0].page))
    if message.reply_to and message.to_bot and not rows and verb_of(message) is not Verb.HELP:
        raise Refusal(ErrorCode.WRONG_STATE, "unknown_page")
    command = _parse(bot, message, handle)
    return replace(command, thread=command.thread or handle), origin


def _parse(bot: Bot, message: Incoming, handle: str | None) -> Command:
    words = grammar.split(message.text)
    watch = bot.engine.watches.get(handle or "")
    pages = watch.pages.values() if watch else ()
    # In a Slack thread, nothing says which of the pages a reply is for.
    meant = [page for page in pages if page.takes(Action.ANSWER) or message.to_thread]
    offered = {Action.ABORT, *(offer for page in meant for offer in page.offers)}
    asks = any(page.takes(Action.ANSWER) for page in pages)
    if not asks or (message.text.lstrip().startswith("/") and verb_of(message)):
        return grammar.parse(words, in_reply=handle is not None)
    if _MISTYPED_VERB.fullmatch(words[0].text if words else ""):
        return grammar.parse(words)  # which names the mistake
    # A plain reply to an open request is its answer, unless it is a whole command that the
    # page offers, or that names a thread.
    with suppress(Refusal):
        command = grammar.parse(words, in_reply=True)
        if bot.lookup(command.thread) if command.thread else command.verb in offered:
            return command
    return grammar.answer(Command(Verb.ANSWER), message.text.strip())
