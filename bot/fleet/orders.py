"""A command for a node's thread, from the gateway's side. The node has the last word."""

import hashlib
import secrets
from dataclasses import replace
from typing import Any

from ...adapters.fleet import subjects
from ...adapters.fleet.link import LinkDown, NobodyListens
from ...adapters.fleet.messages import Order, Result
from ...adapters.waiting import at_most
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import ErrorCode, Gate, Refusal
from ...supervisor.model.watch import Watch
from ..commands.context import Origin, watch_facts
from .gateway import Gateway
from .mirrors import own_page_id

LIFE = 8  # seconds, after which the node drops it and we stop waiting
EFFECTS_WAIT = 3


def _unavailable(why: str) -> Refusal:
    return Refusal(ErrorCode.STATE_UNAVAILABLE, why)


def _order_id(command: Command, origin: Origin) -> str:
    """A chat message that is handled again after a crash makes the same order."""
    if not origin.id:
        return secrets.token_hex(16)
    same = (origin.caller.channel, origin.id, command.verb, command.thread, command.page)
    return hashlib.sha256(ascii(same).encode()).hexdigest()[:32]


async def send(
    gateway: Gateway, watch: Watch, command: Command, origin: Origin, readable: bool
) -> dict[str, Any]:
    node, link = gateway.pairing.get(watch.node or ""), gateway.link
    if not (node and node.connected and link):
        raise _unavailable("node_offline")
    page = command.page and own_page_id(node, command.page)
    command = replace(command, thread=watch.thread_id, page=page)
    order = Order(
        id=_order_id(command, origin),
        expires_at=node.now() + LIFE,
        command=command,
        caller=origin.caller,
        readable=readable,
        waits=origin.chat is None,
        seat=node.record.seat,
    )
    sealed = node.seal.close("order", order.dump())
    try:
        reply = await link.ask(subjects.down(node.id, "order"), sealed, LIFE)
        result = Result.from_node(node.seal.open(f"result {order.id}", reply) or b"")
    except NobodyListens:
        raise _unavailable("node_offline") from None
    except TimeoutError:
        gateway.doubt(node)
        raise _unavailable("node_no_result") from None
    except (LinkDown, ValueError, RecursionError):
        raise _unavailable("node_no_result") from None
    async with at_most(EFFECTS_WAIT):
        await gateway.intake.reached(node, result.logged)
    if result.refused:
        raise _refusal(watch, command, origin, result)
    return result.facts


def _refusal(watch: Watch, command: Command, origin: Origin, result: Result) -> Refusal:
    assert result.refused
    code, why, details = result.refused.code, result.refused.why, result.refused.details
    try:
        origin.say(f"refusals.{why}", **watch_facts(watch) | {"verb": command.verb} | details)
        if not all(gate in set(Gate) for gate in details.get("missing", ())):
            raise ValueError(details)
        return Refusal(code, why, **details)
    except Exception:  # whatever it sent, the caller gets an answer
        return _unavailable("node_no_result")
