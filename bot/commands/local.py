"""The command line's commands, whether a daemon serves them or they run on stored state."""

from typing import Any

from ...adapters.chats.terminal import local_user, plain
from ...supervisor.model.commands import Caller
from ...supervisor.model.enums import ErrorCode, Refusal
from . import dispatch, grammar
from .context import Bot, Origin, Reply


async def answer_local(bot: Bot, arguments: list[str]) -> dict[str, Any]:
    user = local_user()
    origin = Origin(Caller("cli", user, user), bot.engine.clock.now())
    try:
        if arguments[:1] == ["board"]:
            reply = await _board(bot, arguments[1:])
        elif arguments[:1] in (["tui"], ["reload"]):
            reply = await _of_the_daemon(bot, *arguments)
        else:
            command = grammar.parse([grammar.Word(argument) for argument in arguments], local=True)
            reply = await dispatch.execute(bot, command, origin)
    except Refusal as refusal:
        reply = dispatch.refusal_reply(refusal, origin)
    return {
        "data": reply.data,
        "text": plain(reply.card) if reply.card else "",
        "exit": reply.exit_code,
    }


async def _board(bot: Bot, arguments: list[str]) -> Reply:
    bot.require_lease()
    if "board" not in bot.local_verbs:
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, "board_off")
    return await bot.local_verbs["board"](arguments)


async def _of_the_daemon(bot: Bot, verb: str, *arguments: str) -> Reply:
    if verb not in bot.local_verbs:
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, "not_running")
    return await bot.local_verbs[verb](list(arguments))
