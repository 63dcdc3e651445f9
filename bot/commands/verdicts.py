"""The commands about a contract: run its checks, and settle work that needs review."""

from ...supervisor import acceptance, endings
from ...supervisor.commands import Command, Verb
from ...supervisor.vocabulary import ErrorCode, Refusal, State
from .context import Bot, Origin, Reply, said
from .interventions import open_items


async def verify(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    with bot.engine.step(watch) as step:
        if step.moment.contract is None or not watch.watched:
            raise Refusal(ErrorCode.NOT_WARRANTED, "no_contract")
        if command.turn not in (None, watch.turn_id):
            raise Refusal(ErrorCode.WRONG_STATE, "stale", state=watch.state)
        if watch.turn is None or watch.running or not watch.in_sight:
            raise Refusal(ErrorCode.WRONG_STATE, "no_ended_turn", state=watch.state)
        if watch.state is State.TERMINAL:
            watch.open_attempt()
        endings.withdraw(watch)
        acceptance.recheck(step, "asked")
        origin.consume()
    return said(origin.say("replies.verifying", handle=watch.handle), watch)


async def review(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    assert bot.inspector
    tree = await bot.inspector.tree(watch)
    items = open_items(watch, command.verb)
    page = next((page for page in items if page.id == command.page), None)
    if page is None or watch.checkpoint is None:
        why = "stale" if command.page else "not_paged" if items else "nothing_to_review"
        raise Refusal(ErrorCode.WRONG_STATE, why, state=watch.state)
    checkpoint = watch.checkpoint
    with bot.engine.step(watch) as step:
        origin.consume()
        if tree != checkpoint.tree:
            acceptance.recheck(step, "tree_changed")
            raise Refusal(ErrorCode.WRONG_STATE, "tree_changed")
        settle = acceptance.accept if command.verb is Verb.ACCEPT else acceptance.reject
        settle(step, checkpoint, page, origin.caller)
    text = origin.say(f"replies.{command.verb}", handle=watch.handle, tree=tree or "")
    return said(text, watch, tree=tree)
