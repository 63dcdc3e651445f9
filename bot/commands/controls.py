"""The verbs that change what the bot does, and reach no agent."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from ...adapters.agents import AgentUnavailable
from ...supervisor.acceptance import verdicts
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import ErrorCode, Refusal, Source
from ...supervisor.model.verbs import USUAL_DURATION, Verb
from ...supervisor.model.watch import Watch
from ...supervisor.watching import operator
from ...supervisor.writing import gates
from ...templates.words import say
from ..engine import views
from ..engine.links import AgentLink
from .context import Bot, Facts, Origin, Reply, handler, on_its_machine, perform, perform_each, said
from .finish_lines import known_contract, require_commands, tests_named
from .writes import open_items

HERE_FOR = 4 * 3600  # or else a forgotten `here` would hold a night's pages


@on_its_machine(Verb.RENEW)
async def _renew(bot: Bot, watch: Watch, command: Command, origin: Origin) -> Facts:
    with bot.engine.step(watch) as step:
        return {"renewed": gates.renew_grant(step, origin.caller.name)}


@on_its_machine(Verb.DISMISS)
async def _dismiss(bot: Bot, watch: Watch, command: Command, origin: Origin) -> None:
    with bot.engine.step(watch) as step:
        operator.dismiss(step, origin.caller, command.page)
        origin.consume()


@on_its_machine(Verb.VERIFY)
async def _verify(bot: Bot, watch: Watch, command: Command, origin: Origin) -> None:
    with bot.engine.step(watch) as step:
        operator.ask_for_checks(step, command.turn)
        origin.consume()


@on_its_machine(Verb.ACCEPT, Verb.REJECT)
async def _review(bot: Bot, watch: Watch, command: Command, origin: Origin) -> Facts:
    assert bot.contract_jobs
    tree = await bot.contract_jobs.tree(watch)
    items = open_items(watch, command.verb)
    page = next((page for page in items if page.id == command.page), None)
    if page is None or watch.end is None:
        why = "stale" if command.page else "not_paged" if items else "nothing_to_review"
        raise Refusal(ErrorCode.WRONG_STATE, why, state=watch.state)
    if command.text and not bot.engine.peek(watch).moment.rule.steer_notes:
        raise Refusal(ErrorCode.NOT_WARRANTED, "notes_off")
    end = watch.end
    with bot.engine.step(watch) as step:
        origin.consume()
        if tree != end.tree:
            verdicts.recheck(step, "tree_changed")
            raise Refusal(ErrorCode.WRONG_STATE, "tree_changed")
        if command.verb is Verb.ACCEPT:
            verdicts.accept(step, end, page, origin.caller)
        else:
            verdicts.reject(step, end, page, origin.caller, command.text)
    return {"tree": tree}


@on_its_machine(Verb.SNOOZE)
async def _snooze(bot: Bot, watch: Watch, command: Command, origin: Origin) -> Facts:
    seconds = USUAL_DURATION if command.seconds is None else command.seconds
    with bot.engine.step(watch) as step:
        operator.snooze(step, origin.caller, command.page, step.now + seconds)
        origin.consume()
    return {"seconds": seconds}


@handler(Verb.MUTE, Verb.UNMUTE)
async def mute(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine = bot.engine
    until = engine.clock.now() + command.seconds if command.seconds else 0
    event, watch = "muted" if until else "unmuted", bot.target(command) if command.thread else None
    if watch:
        await perform(bot, watch, command, origin)
    else:
        # `unmute` alone ends every mute, since its reply says that every thread pages again.
        muted = [] if until else [w for w in bot.watches() if w.muted_until]
        await perform_each(bot, [(w, replace(command, thread=w.handle)) for w in muted], origin)
        engine.journal(event, **origin.who)
        engine.set_presence(bot.teams, muted_until=until)
    all_until = bot.presence.muted_until
    times = {"until": until, "all_until": all_until if all_until > engine.clock.now() else 0}
    handle, zone = watch and watch.handle, engine.policy.timezone
    text = origin.say(f"replies.{event}", handle=handle, zone=zone, **times)
    return said(text, watch, mutedUntil=views.timestamp(until))


@on_its_machine(Verb.MUTE, Verb.UNMUTE)
async def _mute(bot: Bot, watch: Watch, command: Command, origin: Origin) -> None:
    with bot.engine.step(watch) as step:
        operator.mute(step, origin.caller, step.now + command.seconds if command.seconds else 0)


@handler(Verb.HERE, Verb.AWAY)
async def presence(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine, here = bot.engine, command.verb is Verb.HERE
    if not here:
        engine.forget_presence(bot.watches())
    engine.journal(command.verb, **origin.who)
    until = engine.clock.now() + HERE_FOR if here else 0
    engine.set_presence(bot.teams, here=here, away=not here, here_until=until)
    text = origin.say(f"replies.{command.verb}", until=until, zone=engine.policy.timezone)
    return said(text, here=here)


@handler(Verb.WATCH)
async def watch_thread(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine = bot.engine
    if command.thread and (link := await _link_of_new(bot, command.thread)):
        known_contract(bot, command.contract)
        with engine.store.db.transaction():
            if not bot.lookup(command.thread):
                engine.advance(engine.create(link.id, link.source, command.thread.lower(), ""))
    watch = bot.target(command)
    await perform(bot, watch, command, origin)
    step = engine.peek(watch)
    view = views.thread(step)
    text = origin.say("replies.watched", line=view["line"], granted=bool(step.moment.rule.allow))
    return said(text, watch, thread=view)


async def _link_of_new(bot: Bot, thread_id: str) -> AgentLink | None:
    if bot.lookup(thread_id):
        return None
    bot.require_the_machine()
    links = [link for link in bot.links.values() if link.state.attached]
    have = await asyncio.gather(*(link.agent.has_thread(thread_id) for link in links))
    found = [link for link, has in zip(links, have, strict=True) if has]
    if len(ids := sorted({link.id for link in found})) > 1:
        raise Refusal(ErrorCode.INVALID_LAUNCH_ID, "several_hosts", hosts=ids)
    if not found and not any(link.source is Source.CODEX for link in links):
        raise AgentUnavailable
    return found[0] if found else None


@on_its_machine(Verb.WATCH)
async def _watch(bot: Bot, watch: Watch, command: Command, origin: Origin) -> None:
    contract, passes = known_contract(bot, command.contract), tests_named(command)
    if passes:
        named = bot.engine.policy.contracts.get(contract or "")
        require_commands(named or bot.engine.peek(watch).moment.contract)
    with bot.engine.step(watch) as step:
        operator.bind(step, origin.caller, contract, passes)
    await _look(bot, watch)


@handler(Verb.UNWATCH)
async def unwatch_thread(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    report = say("verdicts.report", watch=watch)
    await perform(bot, watch, command, origin)
    return said(origin.say("replies.unwatched", handle=watch.handle, report=report), watch)


@on_its_machine(Verb.UNWATCH)
async def _unwatch(bot: Bot, watch: Watch, command: Command, origin: Origin) -> None:
    with bot.engine.step(watch) as step:
        operator.release(step, origin.caller)
    await _look(bot, watch)


async def _look(bot: Bot, watch: Watch) -> None:
    with suppress(AgentUnavailable, KeyError):  # the next catch-up does the same
        await bot.links[watch.link].agent.look(watch.thread_id)
