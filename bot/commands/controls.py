"""The commands that change what the bot does, and reach no agent."""

import asyncio
from dataclasses import replace

from ...adapters.agents import AgentUnavailable
from ...supervisor.model.commands import Command, Verb
from ...supervisor.model.enums import ErrorCode, Refusal, Source
from ...templates.words import say
from ..engine import views
from ..engine.links import AgentLink
from .acts import known_contract, perform, perform_each
from .context import Bot, Origin, Reply, said


async def renew(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    actions = (await perform(bot, watch, command, origin))["renewed"]
    return said(
        origin.say("replies.renewed", handle=watch.handle, actions=actions), watch, renewed=actions
    )


async def dismiss(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    await perform(bot, watch, command, origin)
    return said(origin.say("replies.dismissed", handle=watch.handle), watch)


async def mute(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine = bot.engine
    until = engine.clock.now() + command.seconds if command.seconds else 0
    event, watch = "muted" if until else "unmuted", bot.target(command) if command.thread else None
    if watch:
        await perform(bot, watch, command, origin)
    else:
        # `unmute` alone ends every mute, since its reply says that every thread pages again.
        muted = [w for w in engine.watches.values() if w.muted_until and not until]
        await perform_each(bot, [(w, replace(command, thread=w.handle)) for w in muted], origin)
        _journal(bot, event, origin)
        engine.set_presence(replace(engine.presence, muted_until=until))
    text = origin.say(
        f"replies.{event}",
        handle=watch and watch.handle,
        until=until,
        all_until=engine.presence.muted_until
        if engine.presence.muted_until > engine.clock.now()
        else 0,
        zone=engine.policy.timezone,
    )
    return said(text, watch, mutedUntil=views.timestamp(until))


async def presence(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine, here = bot.engine, command.verb is Verb.HERE
    if not here:
        engine.forget_presence()
    _journal(bot, command.verb, origin)
    engine.set_presence(replace(engine.presence, here=here, away=not here))
    return said(origin.say(f"replies.{command.verb}"), here=here)


def _journal(bot: Bot, event: str, origin: Origin) -> None:
    facts: dict[str, object] = {"by": origin.caller.name, "channel": origin.caller.channel}
    bot.engine.store.journal.add(bot.engine.clock.now(), None, event, facts)


async def watch_thread(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine = bot.engine
    if command.thread and (host := await _host_of_new(bot, command.thread)):
        known_contract(bot, command)
        with engine.store.db.transaction():
            if not bot.lookup(command.thread):
                with engine.step(engine.create(host.id, host.source, command.thread.lower(), "")):
                    pass
    watch = bot.target(command)
    await perform(bot, watch, command, origin)
    step = engine.peek(watch)
    view = views.thread(step)
    text = origin.say("replies.watched", line=view["line"], granted=bool(step.moment.rule.allow))
    return said(text, watch, thread=view)


async def _host_of_new(bot: Bot, thread_id: str) -> AgentLink | None:
    if bot.lookup(thread_id):
        return None
    hosts = [host for host in bot.links.values() if host.state.attached]
    have = await asyncio.gather(*(host.agent.has_thread(thread_id) for host in hosts))
    found = [host for host, has in zip(hosts, have, strict=True) if has]
    if len(ids := sorted({host.id for host in found})) > 1:
        raise Refusal(ErrorCode.INVALID_LAUNCH_ID, "several_hosts", hosts=ids)
    if not found and not any(host.source is Source.CODEX for host in hosts):
        raise AgentUnavailable
    return found[0] if found else None


async def unwatch_thread(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    report = say("verdicts.report", watch=watch)
    await perform(bot, watch, command, origin)
    return said(origin.say("replies.unwatched", handle=watch.handle, report=report), watch)
