"""Carries out one command, from whichever front end, and turns every refusal into a reply."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import replace

from ...adapters.agents import AgentUnavailable
from ...adapters.messages import Button, Card, Section
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import ErrorCode, Gate, Refusal
from ...supervisor.model.verbs import Effect, Verb
from ...supervisor.model.watch import Watch
from ...supervisor.writing.gates import RENEWABLE
from ...templates.words import say
from ..engine import full_disk
from ..paging import digest_card
from . import controls, diff, nodes, queue, queue_add, reports, sessions, status, tail, writes  # noqa: F401  (handlers)
from .context import HANDLERS, Bot, Origin, Reply, watch_facts
from .targets import targets

log = logging.getLogger(__name__)


async def execute(bot: Bot, command: Command, origin: Origin) -> Reply:
    bot = replace(bot, sender=origin)
    try:
        if command.verb is Verb.CONTINUE and digest_card.is_pressed(command):
            if not (failed := digest_card.to_continue(bot.engine, command)):
                raise Refusal(ErrorCode.WRONG_STATE, "none_applies", verb=command.verb)
            return await _carry_out_each(bot, failed, origin)
        handles = targets(bot, command) if origin.caller.person else []
        if handles[1:]:
            reason = command.reason or command.verb.spec.reason
            each = [replace(command, thread=h, more_threads=(), reason=reason) for h in handles]
            return await _carry_out_each(bot, each, origin)
        thread = handles[0] if handles else command.thread
        return await _carry_out(bot, replace(command, thread=thread, more_threads=()), origin)
    except Refusal as refusal:
        return refusal_reply(refusal, origin)
    except Exception as error:
        if origin.chat and full_disk.is_the_cause(error):
            raise  # it stays in the inbox, for when there is room
        return refusal_reply(failure_of(command.verb, error), origin)


def failure_of(verb: str, error: Exception) -> Refusal:
    """Logs what went wrong, and gives the refusal that tells its sender."""
    log.error("The %s command failed", verb, exc_info=error)
    why = "state_unwritable" if full_disk.is_the_cause(error) else "internal"
    return Refusal(ErrorCode.STATE_UNAVAILABLE, why)


async def _carry_out_each(bot: Bot, commands: list[Command], origin: Origin) -> Reply:
    """Each thread passes its own gates, and one refusal holds up no other."""
    handles, replies = [command.thread for command in commands], list[Reply]()
    for command in commands:
        replies.append(await _carry_out(bot, command, origin))
        await asyncio.sleep(0)  # so that a thousand hold up no page
    lines = [
        f"{handle}: {reply.data['error']['message']}" if reply.exit_code else reply.card.text
        for handle, reply in zip(handles, replies, strict=True)
        if reply.card
    ]
    code = max(reply.exit_code for reply in replies)
    data = {"ok": not code, "results": [reply.data for reply in replies]}
    card = Card((Section("\n".join(status.fitting(lines, origin))),)) if lines else None
    return Reply(data, card, code)


async def _carry_out(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch, spec = None, command.verb.spec
    try:
        if not (origin.caller.person or spec.agents):
            raise Refusal(ErrorCode.NOT_WARRANTED, "person_only")
        if spec.effect is Effect.READS:
            watch = bot.lookup(command.thread) if command.thread else None
        else:
            watch = await _caught_up(bot, command)
            command = writes.bind(bot, command, origin)
            if not command.verb.action:  # for an action, the gates name all that is missing
                bot.require_lease()
        return await HANDLERS[command.verb](bot, command, origin)
    except Refusal as refusal:
        return refused(bot, refusal, origin, command, watch)
    except AgentUnavailable:
        detached = Refusal(ErrorCode.STATE_UNAVAILABLE, "detached")
        return refused(bot, detached, origin, command, watch)


async def _caught_up(bot: Bot, command: Command) -> Watch | None:
    """Returns the command's thread, once its link or node has caught up."""
    if command.thread is None:
        return None
    watch = bot.lookup(command.thread)
    for link in bot.links.values():
        if watch is None or watch.link == link.link:
            await link.ready.wait()
    if bot.gateway and bot.engine.lease.held() and watch and watch.node:
        await bot.gateway.heard_from(watch.node)
    if watch is None and command.verb is not Verb.WATCH:
        await status.discover(bot)
    return bot.lookup(command.thread)


def refused(
    bot: Bot, refusal: Refusal, origin: Origin, command: Command, watch: Watch | None
) -> Reply:
    details = refusal.details
    if watch and command.verb.spec.effect is not Effect.READS and refusal.why != "not_delivered":
        facts = {"verb": command.verb, "code": refusal.code, "missing": details.get("missing", [])}
        facts |= {"reason": command.reason, **origin.who, "user": origin.caller.user}
        bot.engine.journal("refused", watch.handle, **facts)
    about = watch_facts(watch) if watch else {}
    reply = refusal_reply(refusal, origin, verb=command.verb, **about)
    offered = origin.chat and renewable(details)
    if watch and reply.card and offered and (again := writes.pinned(command, watch)):
        key = bot.pager.key_for(replace(again, renew=True))
        button = Button(say("pages.button", name=Verb.RENEW), key)
        reply = replace(reply, card=replace(reply.card, buttons=((button,),)))
    return replace(reply, handle=watch and watch.handle)


def renewable(details: Mapping[str, object]) -> bool:
    """Whether a refusal's only cause is a grant that `renew` would restore."""
    return details.get("causes") in [{Gate.AUTHORIZATION: lack} for lack in RENEWABLE]


def refusal_reply(refusal: Refusal, origin: Origin, **about: object) -> Reply:
    message = origin.say(f"refusals.{refusal.why}", **about | refusal.details)
    error = {"code": refusal.code, "message": message, "details": refusal.details}
    title = Section(say("refusals.title", code=refusal.code), "title")
    # A phone shows a message's start, where the code would push out the cause.
    card = Card(
        (Section(message), Section(title.text)) if origin.chat else (title, Section(message))
    )
    return Reply({"ok": False, "error": error}, card, exit_code=2 if refusal.malformed else 1)
