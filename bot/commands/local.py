"""The command line's commands, whether a daemon serves them or they run on stored state."""

from typing import Any

from ...adapters.chats.terminal import local_user, plain
from ...supervisor.commands import Caller
from ...supervisor.vocabulary import Refusal
from . import dispatch, grammar
from .context import Bot, Origin


async def answer_local(bot: Bot, arguments: list[str]) -> dict[str, Any]:
    user = local_user()
    origin = Origin(Caller("cli", user, user), bot.engine.clock.now())
    try:
        command = grammar.parse([grammar.Word(argument) for argument in arguments], local=True)
    except Refusal as refusal:
        reply = dispatch.refusal_reply(refusal, origin)
    else:
        reply = await dispatch.execute(bot, command, origin)
    return {
        "data": reply.data,
        "text": plain(reply.card) if reply.card else "",
        "exit": reply.exit_code,
    }
