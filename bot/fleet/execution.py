"""A gateway's order, from the node's side: in time, within consent, once, and through its gates."""

import logging

from ...adapters.agents import AgentUnavailable
from ...adapters.fleet.messages import Consent, Order, Refused, Result
from ...supervisor.model.commands import Verb
from ...supervisor.model.enums import ErrorCode, Gate, Refusal
from ...supervisor.writing import gates
from ...templates.untrusted import redact
from ..commands import acts
from ..commands.context import LOCAL_VIEWER, Bot
from ..paging.cards import Viewer, readable
from .reports import Reports

log = logging.getLogger(__name__)

# These change nothing, or only what is paged.
_WATCHING_WILL_DO = (Verb.CHECKPOINT, Verb.SHOW, Verb.DISMISS, Verb.MUTE, Verb.UNMUTE)


async def obey(bot: Bot, order: Order, consents: frozenset[Consent], reports: Reports) -> bytes:
    orders = bot.engine.store.orders
    if not orders.take(order.id, bot.engine.clock.now()):
        unknown = Refused(code=ErrorCode.STATE_UNAVAILABLE, why="node_no_result")
        return orders.result(order.id) or Result(refused=unknown).dump()
    facts, refused = {}, None
    try:
        facts = await _carry_out(bot, order, consents)
    except Refusal as refusal:
        refused = Refused(code=refusal.code, why=refusal.why, details=refusal.details)
    except AgentUnavailable:
        refused = Refused(code=ErrorCode.STATE_UNAVAILABLE, why="detached")
    except Exception:
        log.exception("The gateway's %s failed", order.command.verb)
        refused = Refused(code=ErrorCode.STATE_UNAVAILABLE, why="internal")
    if isinstance(text := facts.get("text"), str):
        facts["text"] = redact(text)
    result = Result(logged=reports.logged, facts=facts, refused=refused).dump()
    orders.finish(order.id, result)
    return result


async def _carry_out(bot: Bot, order: Order, consents: frozenset[Consent]) -> dict[str, object]:
    command = order.command
    if (Consent.WATCH if command.verb in _WATCHING_WILL_DO else Consent.WRITES) not in consents:
        gates.refuse_for({Gate.CAPABILITY: "not_offered"})
    watch = bot.target(command)
    if host := bot.links.get(watch.link):
        await host.ready.wait()
    if bot.engine.clock.now() > order.expires_at:
        raise Refusal(ErrorCode.NOT_WARRANTED, "order_expired")
    bot.require_lease()
    page = watch.page(command.page)
    shared = Viewer(Consent.EXCERPTS in consents, "", LOCAL_VIEWER.room)
    shown = order.readable and page is not None and readable(page, shared)
    return await acts.act(bot, watch, acts.Asked(command, order.caller, shown, order.waits))
