"""Lets the gateway's catalog list a node's threads."""

import secrets

from ...adapters.catalog.records import DEADLINE, CatalogError, Kind, Page, Query
from ...adapters.fleet import subjects
from ...adapters.fleet.connection import BrokerDown, NobodyListens
from ...adapters.fleet.messages import Consent, ListReply, ListRequest
from .gateway import Gateway
from .pairing import Node


class NodeHost:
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
            reply = ListReply.model_validate_json(node.signer.verify(f"list {request.id}", signed))
        except (NobodyListens, BrokerDown):
            raise CatalogError("NODE_OFFLINE") from None
        except ValueError:
            raise CatalogError("NODE_LIST_FAILED") from None
        if reply.page is None:
            raise CatalogError(reply.error or "NODE_LIST_FAILED")
        return reply.page


def hosts_of(gateway: Gateway) -> list[NodeHost]:
    return [NodeHost(gateway, node) for node in gateway.pairing if Consent.CATALOG in node.consents]
