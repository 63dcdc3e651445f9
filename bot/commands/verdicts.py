"""The commands about a contract: run its checks, and settle work that needs review."""

from ...supervisor.model.commands import Command
from .acts import perform
from .context import Bot, Origin, Reply, said


async def verify(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    await perform(bot, watch, command, origin)
    return said(origin.say("replies.verifying", handle=watch.handle), watch)


async def review(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    tree = (await perform(bot, watch, command, origin))["tree"]
    text = origin.say(f"replies.{command.verb}", handle=watch.handle, tree=tree or "")
    return said(text, watch, tree=tree)
