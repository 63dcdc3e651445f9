"""A gateway's order, from the node's side: in time, within consent, once, and through its gates."""

import logging
from collections.abc import Awaitable, Callable, Mapping

from ...adapters.agents import AgentUnavailable
from ...adapters.fleet.messages import Consent, Order, Refused, Result
from ...supervisor.model.enums import ErrorCode, Refusal
from ...templates.untrusted import redact
from ..engine.engine import Engine
from .reports import Reports

log = logging.getLogger(__name__)

CarryOut = Callable[[Order, frozenset[Consent]], Awaitable[Mapping[str, object]]]


async def execute(
    engine: Engine,
    carry_out: CarryOut,
    order: Order,
    consents: frozenset[Consent],
    reports: Reports,
) -> bytes:
    orders = engine.store.orders
    if not orders.take(order.id, engine.clock.now()):
        unknown = Refused(code=ErrorCode.STATE_UNAVAILABLE, why="node_no_result")
        return orders.result(order.id) or Result(refused=unknown).dump()
    facts, refused = {}, None
    try:
        facts = dict(await carry_out(order, consents))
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
