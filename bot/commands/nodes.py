"""`nodes` on a gateway, and on a node the commands that its gateway sends."""

from typing import TYPE_CHECKING

from ...supervisor.model.commands import Command
from ...supervisor.model.enums import ErrorCode, Gate, GateProblem, Refusal
from ...supervisor.model.verbs import Effect, Verb
from ...supervisor.writing import gates
from ..engine import views
from ..paging.quoting import LOCAL_VIEWER, Viewer, readable
from .context import Bot, Facts, Origin, Reply, handler, perform, said
from .queue_add import add

if TYPE_CHECKING:
    from ...adapters.fleet.messages import Consent, Order
    from ..fleet.gateway import Gateway
    from ..fleet.pairing import Node

MOST_IN_CHAT = 30


def _view(gateway: "Gateway", node: "Node") -> views.Json:
    record = node.record
    return {
        "nodeId": node.id,
        "hostId": node.host_id,
        "label": record.label or node.id,
        "connected": node.connected,
        "revoked": record.revoked,
        "approved": record.approved,
        "pending": node.pending,
        "requestId": node.request_id if node.pending else None,
        "lastHeardAt": views.timestamp(record.heard_at),
        "threads": len(gateway.mirrors.of(node)),
    }


@handler(Verb.NODES)
async def nodes(bot: Bot, command: Command, origin: Origin) -> Reply:
    bot.require_the_machine()
    gateway, (action, _, name) = bot.gateway, command.text.partition(" ")
    if gateway is None:
        raise Refusal(ErrorCode.NOT_WARRANTED, "no_fleet")
    if name:
        if origin.caller.channel not in ("cli", "tui"):
            raise Refusal(ErrorCode.NOT_WARRANTED, "pairing_is_local", action=action)
        node = gateway.pairing.named(name)
        with bot.engine.store.db.transaction():
            (gateway.approve if action == "approve" else gateway.revoke)(node)
            facts = {"action": action, "node": node.id, "approved": node.record.approved}
            bot.engine.journal("pairing", **facts, **origin.who)
        return said(origin.say(f"fleet.{action}d", node=node), node=_view(gateway, node))
    gateway.pairing.reload()
    listed = [node for node in gateway.pairing if node.pending or action == "list"]
    listed.sort(key=lambda node: (not node.pending, node.connected, node.id))
    shown = [_view(gateway, node) for node in listed]
    most = MOST_IN_CHAT if origin.chat else len(shown)
    text = origin.say(f"fleet.{action}", nodes=shown[:most], more=len(shown[most:]))
    return said(text, nodes=shown)


async def carry_out_order(bot: Bot, order: "Order", consents: "frozenset[Consent]") -> Facts:
    """Carries out a gateway's command on this node, if it has consent and has not expired."""
    command = order.command
    harmless = command.verb.spec.effect in (Effect.READS, Effect.QUIETS)
    if ("watch" if harmless else "writes") not in consents:
        gates.refuse_for({Gate.CAPABILITY: GateProblem.NOT_OFFERED})
    if command.verb in (Verb.DIFF, Verb.TAIL) and "excerpts" not in consents:
        raise Refusal(ErrorCode.NOT_WARRANTED, "node_no_excerpts")
    if command.verb is Verb.QUEUE_ADD:
        if bot.engine.clock.now() > order.expires_at:
            raise Refusal(ErrorCode.NOT_WARRANTED, "order_expired")
        return await add(bot, command, Origin(order.caller, bot.engine.clock.now()))
    watch = bot.target(command)
    if link := bot.links.get(watch.link):
        await link.ready.wait()
    if bot.engine.clock.now() > order.expires_at:
        raise Refusal(ErrorCode.NOT_WARRANTED, "order_expired")
    bot.require_lease()
    page = watch.page(command.page)
    shared = Viewer("excerpts" in consents, "", LOCAL_VIEWER.room)
    shown = order.readable and page is not None and readable(page, shared)
    origin = Origin(order.caller, bot.engine.clock.now(), readable=shown, waits=order.waits)
    return await perform(bot, watch, command, origin)
