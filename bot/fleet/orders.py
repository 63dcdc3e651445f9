"""What a gateway asks of a node: to carry out a command, or to list its threads."""

import hashlib
import secrets
from dataclasses import replace
from typing import Any, NamedTuple

from ...adapters.catalog.records import DEADLINE, CatalogError, Kind, Page, Query
from ...adapters.fleet import subjects
from ...adapters.fleet.connection import BrokerDown, NobodyListens
from ...adapters.fleet.messages import Consent, ListReply, ListRequest, Order, Result
from ...adapters.waiting import at_most
from ...supervisor.model.commands import Caller, Command
from ...supervisor.model.enums import ErrorCode, Refusal
from ...supervisor.model.watch import Watch
from .gateway import Gateway
from .mirrors import own_page_id
from .pairing import Node

LIFE = 8  # seconds, after which the node drops an order and we stop waiting
EFFECTS_WAIT = 3


class Sender(NamedTuple):
    caller: Caller
    id: str  # of the chat's message, if there is one
    readable: bool
    waits: bool


def _unavailable(why: str) -> Refusal:
    return Refusal(ErrorCode.STATE_UNAVAILABLE, why)


def _order_id(command: Command, sender: Sender) -> str:
    """A chat message that is handled again after a crash makes the same order."""
    if not sender.id:
        return secrets.token_hex(16)
    same = (sender.caller.channel, sender.id, command.verb, command.thread, command.page)
    return hashlib.sha256(ascii(same).encode()).hexdigest()[:32]


async def send(gateway: Gateway, watch: Watch, command: Command, sender: Sender) -> dict[str, Any]:
    """Sends a command to the node that has its thread. The node's own gates decide on it."""
    thread = watch.task.key if watch.task else watch.thread_id
    return await send_to(gateway, watch.node or "", replace(command, thread=thread), sender)


async def send_to(
    gateway: Gateway, node_id: str, command: Command, sender: Sender
) -> dict[str, Any]:
    node, connection = gateway.pairing.get(node_id), gateway.connection
    if not (node and node.connected and connection):
        raise _unavailable("node_offline")
    command = replace(command, page=command.page and own_page_id(node, command.page))
    order = Order(
        id=_order_id(command, sender),
        expires_at=node.now() + LIFE,
        command=command,
        caller=sender.caller,
        readable=sender.readable,
        waits=sender.waits,
        seat=node.record.seat,
    )
    signed = node.signer.sign("order", order.dump())
    try:
        reply = await connection.ask(subjects.down(node.id, "order"), signed, LIFE)
        result = Result.from_node(node.signer.verify(f"result {order.id}", reply))
    except NobodyListens:
        raise _unavailable("node_offline") from None
    except TimeoutError:
        gateway.mark_unresponsive(node)
        raise _unavailable("node_no_result") from None
    except (BrokerDown, ValueError):
        raise _unavailable("node_no_result") from None
    async with at_most(EFFECTS_WAIT):
        await gateway.logs.reached(node, result.logged)
    if refused := result.refused:
        raise Refusal(refused.code, refused.why, **refused.details)
    return result.facts


class NodeHost:
    """A node as the gateway's catalog sees it."""

    kind: Kind = "node"

    def __init__(self, gateway: Gateway, node: Node) -> None:
        self._gateway, self._node = gateway, node
        self.host_id, self.own_id, self.label = node.host_id, node.id, node.record.label or node.id

    async def list(self, query: Query) -> Page:
        node, connection = self._node, self._gateway.connection
        if connection is None or (self._gateway.ready.is_set() and not node.connected):
            raise CatalogError("NODE_OFFLINE")
        request = ListRequest(id=secrets.token_hex(8), query=query, seat=node.record.seat)
        signed = node.signer.sign("list", request.dump())
        try:
            signed = await connection.ask(subjects.down(node.id, "list"), signed, DEADLINE)
            reply = ListReply.read(node.signer.verify(f"list {request.id}", signed))
        except (NobodyListens, BrokerDown):
            raise CatalogError("NODE_OFFLINE") from None
        except ValueError:
            raise CatalogError("NODE_LIST_FAILED") from None
        if reply.page is None:
            raise CatalogError(reply.error or "NODE_LIST_FAILED")
        return reply.page


def hosts_of(gateway: Gateway) -> list[NodeHost]:
    return [NodeHost(gateway, node) for node in gateway.pairing if Consent.CATALOG in node.consents]
