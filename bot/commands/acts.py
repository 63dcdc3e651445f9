"""What a command does to a thread. It is done on the thread's own machine, and worded elsewhere."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ...adapters.agents import AgentUnavailable
from ...supervisor.acceptance import verdicts
from ...supervisor.model.commands import Caller, Command, Verb
from ...supervisor.model.enums import ErrorCode, Refusal
from ...supervisor.model.pages import Page
from ...supervisor.model.watch import Watch
from ...supervisor.watching import operator
from ...supervisor.writing import deltas, grants, handoffs, writes
from ..engine.skills import look_up
from .checkpoint_view import checkpoint
from .context import Bot, Origin

Facts = dict[str, Any]


@dataclass(frozen=True)
class Asked:
    command: Command
    caller: Caller
    readable: bool = False  # the caller was shown all that the command's page asks for
    waits: bool = False  # for a write to be sent
    consume: Callable[[], None] = lambda: None  # see `Origin`


async def perform(
    bot: Bot, watch: Watch, command: Command, origin: Origin, readable: bool = False
) -> Facts:
    if watch.remote is None:
        asked = Asked(command, origin.caller, readable, origin.chat is None, origin.consume)
        return await act(bot, watch, asked)
    if bot.gateway is None:
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, "node_offline")
    from ..fleet import orders

    return await orders.send(bot.gateway, watch, command, origin, readable)


async def perform_each(bot: Bot, jobs: list[tuple[Watch, Command]], origin: Origin) -> None:
    """For a command about many threads, which one machine that is away must not fail."""

    async def attempt(watch: Watch, command: Command) -> None:
        with suppress(Refusal):
            await perform(bot, watch, command, origin)

    await asyncio.gather(*(attempt(*job) for job in jobs))


async def act(bot: Bot, watch: Watch, asked: Asked) -> Facts:
    verb = asked.command.verb
    return await (_write if verb.action else _ACTS[verb])(bot, watch, asked) or {}


def open_items(watch: Watch, verb: Verb) -> list[Page]:
    return [page for page in watch.pages.values() if page.takes(verb) and not page.settled]


def require_new_key(bot: Bot, watch: Watch, command: Command) -> None:
    if command.key and (receipt := bot.engine.store.watches.receipt(watch, command.key)):
        raise Refusal(ErrorCode.IDEMPOTENCY_CONFLICT, "conflict", receipt=receipt)


async def _write(bot: Bot, watch: Watch, asked: Asked) -> Facts:
    require_new_key(bot, watch, asked.command)
    with bot.engine.step(watch) as step:
        write = writes.reserve(step, asked.command, asked.caller, asked.readable)
        asked.consume()
    if write and asked.waits:
        await bot.links[watch.link].sender.sent(write)
    return {"write": write and write.id}


async def _renew(bot: Bot, watch: Watch, asked: Asked) -> Facts:
    with bot.engine.step(watch) as step:
        return {"renewed": grants.renew(step, asked.caller.name)}


async def _dismiss(bot: Bot, watch: Watch, asked: Asked) -> None:
    with bot.engine.step(watch) as step:
        operator.dismiss(step, asked.caller, asked.command.page)
        asked.consume()


async def _mute(bot: Bot, watch: Watch, asked: Asked) -> None:
    with bot.engine.step(watch) as step:
        seconds = asked.command.seconds
        operator.mute(step, asked.caller, step.now + seconds if seconds else 0)


async def _show(bot: Bot, watch: Watch, asked: Asked) -> None:
    with bot.engine.step(watch) as step:
        for page in watch.pages.values():
            if page.id == asked.command.page and not page.settled:
                operator.show(step, page)


def known_contract(bot: Bot, command: Command) -> str | None:
    contract, known = command.contract and command.contract.lower(), bot.engine.policy.contracts
    if contract and contract not in known:
        raise Refusal(
            ErrorCode.INVALID_ARGUMENT, "unknown_contract", given=contract[:80], valid=list(known)
        )
    return contract


async def _watch(bot: Bot, watch: Watch, asked: Asked) -> None:
    contract = known_contract(bot, asked.command)
    with bot.engine.step(watch) as step:
        operator.bind(step, asked.caller, contract)
    await _look(bot, watch)


async def _unwatch(bot: Bot, watch: Watch, asked: Asked) -> None:
    with bot.engine.step(watch) as step:
        operator.release(step, asked.caller)
    await _look(bot, watch)


async def _look(bot: Bot, watch: Watch) -> None:
    with suppress(AgentUnavailable, KeyError):  # the next catch-up does the same
        await bot.links[watch.link].agent.look(watch.thread_id)


async def _handoff(bot: Bot, watch: Watch, asked: Asked) -> Facts:
    command = asked.command
    found = await look_up(bot.attached_host(watch), watch, (command.skill or "").lstrip("$"))
    require_new_key(bot, watch, command)
    with bot.engine.step(watch) as step:
        proposal = replace(found, gap=command.text, key=command.key)
        hold = handoffs.propose(step, proposal, asked.caller)
        asked.consume()
    write = next((write for write in watch.writes if write.hold == hold), None)
    if write and asked.waits:
        await bot.links[watch.link].sender.sent(write)
    envelope = handoffs.envelope(watch, hold, command.text)
    return {"hold": hold.id, "text": hold.text, "envelope": envelope, "write": write and write.id}


async def _delta(bot: Bot, watch: Watch, asked: Asked) -> Facts:
    require_new_key(bot, watch, asked.command)
    with bot.engine.step(watch) as step:
        write = writes.reserve_delta(step, asked.command, asked.caller)
        asked.consume()
    if asked.waits:
        await bot.links[watch.link].sender.sent(write)
    return {"write": write.id, "delta": write.delta and deltas.envelope(write.delta)}


async def _checkpoint(bot: Bot, watch: Watch, asked: Asked) -> Facts:
    return checkpoint(bot.engine.peek(watch), bot.engine.store.installation)


async def _verify(bot: Bot, watch: Watch, asked: Asked) -> None:
    with bot.engine.step(watch) as step:
        operator.ask_for_checks(step, asked.command.turn)
        asked.consume()


async def _review(bot: Bot, watch: Watch, asked: Asked) -> Facts:
    assert bot.contract_jobs
    command, tree = asked.command, await bot.contract_jobs.tree(watch)
    items = open_items(watch, command.verb)
    page = next((page for page in items if page.id == command.page), None)
    if page is None or watch.end is None:
        why = "stale" if command.page else "not_paged" if items else "nothing_to_review"
        raise Refusal(ErrorCode.WRONG_STATE, why, state=watch.state)
    end = watch.end
    with bot.engine.step(watch) as step:
        asked.consume()
        if tree != end.tree:
            verdicts.recheck(step, "tree_changed")
            raise Refusal(ErrorCode.WRONG_STATE, "tree_changed")
        settle = verdicts.accept if command.verb is Verb.ACCEPT else verdicts.reject
        settle(step, end, page, asked.caller)
    return {"tree": tree}


_ACTS: dict[Verb, Callable[[Bot, Watch, Asked], Awaitable[Facts | None]]] = {
    Verb.RENEW: _renew,
    Verb.DISMISS: _dismiss,
    Verb.MUTE: _mute,
    Verb.UNMUTE: _mute,
    Verb.SHOW: _show,
    Verb.WATCH: _watch,
    Verb.UNWATCH: _unwatch,
    Verb.HANDOFF: _handoff,
    Verb.DELTA: _delta,
    Verb.CHECKPOINT: _checkpoint,
    Verb.VERIFY: _verify,
    Verb.ACCEPT: _review,
    Verb.REJECT: _review,
}
