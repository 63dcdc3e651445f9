"""The commands that change what the bot does, and reach no agent."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from ...adapters.agents import HostUnavailable
from ...adapters.messages import Card, Section
from ...supervisor import grants, operator
from ...supervisor.commands import Command, Verb
from ...supervisor.vocabulary import ErrorCode, Refusal, Source
from ...supervisor.watch import Watch
from ...templates.words import say
from .. import views
from ..hosts import Host
from .context import Bot, Origin, Reply, said


async def renew(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    with bot.engine.step(watch) as step:
        actions = grants.renew(step, origin.caller.name)
    return said(
        origin.say("replies.renewed", handle=watch.handle, actions=actions), watch, renewed=actions
    )


async def dismiss(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    with bot.engine.step(watch) as step:
        operator.dismiss(step, origin.caller, command.page)
        origin.consume()
    return said(origin.say("replies.dismissed", handle=watch.handle), watch)


async def mute(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine = bot.engine
    until = engine.clock.now() + command.seconds if command.seconds else 0
    event, watch = "muted" if until else "unmuted", bot.target(command) if command.thread else None
    # `unmute` alone ends every mute, since its reply says that every thread pages again.
    muted = [w for w in engine.watches.values() if w.muted_until and not until]
    for each in [watch] if watch else muted:
        with engine.step(each) as step:
            operator.mute(step, origin.caller, until)
    if watch is None:
        _journal(bot, event, origin)
        engine.set_desk(replace(engine.desk, muted_until=until))
    text = origin.say(
        f"replies.{event}",
        handle=watch and watch.handle,
        until=until,
        all_until=engine.desk.muted_until if engine.desk.muted_until > engine.clock.now() else 0,
        zone=engine.policy.timezone,
    )
    return said(text, watch, mutedUntil=views.timestamp(until))


async def presence(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine, here = bot.engine, command.verb is Verb.HERE
    if not here:
        for watch in [watch for watch in engine.watches.values() if watch.present_until]:
            with engine.step(watch):
                watch.present_until = 0
    _journal(bot, command.verb, origin)
    engine.set_desk(replace(engine.desk, here=here, away=not here))
    return said(origin.say(f"replies.{command.verb}"), here=here)


def _journal(bot: Bot, event: str, origin: Origin) -> None:
    facts: dict[str, object] = {"by": origin.caller.name, "channel": origin.caller.channel}
    bot.engine.store.journal.add(bot.engine.clock.now(), None, event, facts)


async def watch_thread(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine, contract = bot.engine, command.contract and command.contract.lower()
    if contract and contract not in engine.policy.contracts:
        known = list(engine.policy.contracts)
        raise Refusal(
            ErrorCode.INVALID_ARGUMENT, "unknown_contract", given=contract[:80], valid=known
        )
    host = await _host_of_new(bot, command.thread) if command.thread else None
    with engine.store.db.transaction():
        if host and command.thread and not bot.lookup(command.thread):
            engine.create(host.id, host.source, command.thread.lower(), cwd="")
        watch = bot.target(command)
        with engine.step(watch) as step:
            operator.bind(step, origin.caller, contract)
    await _look(bot, watch)
    step = engine.peek(watch)
    view = views.thread(step)
    text = origin.say("replies.watched", line=view["line"], granted=bool(step.moment.rule.allow))
    return said(text, watch, thread=view)


async def _host_of_new(bot: Bot, thread_id: str) -> Host | None:
    if bot.lookup(thread_id):
        return None
    hosts = [host for host in bot.hosts.values() if host.state.attached]
    have = await asyncio.gather(*(host.agent.has_thread(thread_id) for host in hosts))
    found = [host for host, has in zip(hosts, have, strict=True) if has]
    if len(ids := sorted({host.id for host in found})) > 1:
        raise Refusal(ErrorCode.INVALID_LAUNCH_ID, "several_hosts", hosts=ids)
    if not found and not any(host.source is Source.CODEX for host in hosts):
        raise HostUnavailable
    return found[0] if found else None


async def unwatch_thread(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    report = say("verdicts.report", watch=watch)
    with bot.engine.step(watch) as step:
        operator.release(step, origin.caller)
    await _look(bot, watch)
    return said(origin.say("replies.unwatched", handle=watch.handle, report=report), watch)


async def _look(bot: Bot, watch: Watch) -> None:
    with suppress(HostUnavailable, KeyError):  # the next catch-up does the same
        await bot.hosts[watch.link].agent.look(watch.thread_id)


async def handoff(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch, wanted = bot.target(command), (command.skill or "").lstrip("$")
    skills = await bot.attached_host(watch).agent.skills(watch.cwd)
    matching = [skill for skill in skills if skill.name.casefold() == wanted.casefold()]
    if not matching:
        names = sorted({skill.name for skill in skills})
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "unknown_skill", given=wanted[:80], valid=names)
    skill = next((skill for skill in matching if skill.name == wanted), matching[0])
    with bot.engine.step(watch) as step:
        hold_id = step.moment.new_id()
        text = say("agent.skill_handoff", id=hold_id, skill=skill)
        operator.hold_skill(step, origin.caller, hold_id, skill, text)
        origin.consume()
    page = watch.pages[f"hold:{hold_id}"]
    data = {"ok": True, "handle": watch.handle, "handoffId": hold_id, "page": page.id, "text": text}
    if origin.chat and page.posted_at:
        return Reply(data)
    if origin.chat is None:
        with bot.engine.step(watch) as step:
            operator.show(step, page)
    held = Section(origin.say("replies.held", handle=watch.handle))
    return Reply(data, Card((Section(text, "quote"), held)), handle=watch.handle)
