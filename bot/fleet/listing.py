"""A node's part of the catalog, from both sides."""

import asyncio
import logging
import secrets
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ...adapters.catalog.hosts import Catalog
from ...adapters.catalog.records import DEADLINE, CatalogError, Code, Kind, Page, Query
from ...adapters.fleet import subjects
from ...adapters.fleet.keys import Seal
from ...adapters.fleet.link import LinkDown, NobodyListens
from ...adapters.fleet.messages import LARGEST, Consent, Message
from .pairing import Node

if TYPE_CHECKING:
    from .gateway import Gateway

log = logging.getLogger(__name__)


class Asking(Message):
    id: str
    query: Query
    seat: str = ""


class Listed(Message):
    page: Page | None = None
    error: Literal["APP_SERVER_UNAVAILABLE", "NODE_LIST_FAILED"] | None = None


@dataclass(frozen=True)
class NodeHost:
    gateway: "Gateway"
    node: Node
    kind: Kind = "node"

    @property
    def host_id(self) -> str:
        return self.node.host_id

    @property
    def label(self) -> str:
        return self.node.record.label or self.node.id

    @property
    def own_id(self) -> str:
        return self.node.id

    async def list(self, query: Query) -> Page:
        node, link = self.node, self.gateway.link
        if link is None or (self.gateway.ready.is_set() and not node.connected):
            raise CatalogError("NODE_OFFLINE")
        asking = Asking(id=secrets.token_hex(8), query=query, seat=node.record.seat)
        sealed = node.seal.close("list", asking.dump())
        try:
            reply = await link.ask(subjects.down(node.id, "list"), sealed, DEADLINE)
            listed = Listed.model_validate_json(node.seal.open(f"list {asking.id}", reply) or b"")
        except (NobodyListens, LinkDown):
            raise CatalogError("NODE_OFFLINE") from None
        except ValueError:
            raise CatalogError("NODE_LIST_FAILED") from None
        if listed.page is None:
            code: Code = listed.error or "NODE_LIST_FAILED"
            raise CatalogError(code)
        return listed.page


def hosts_of(gateway: "Gateway") -> list[NodeHost]:
    return [NodeHost(gateway, node) for node in gateway.pairing if Consent.CATALOG in node.consents]


async def answer(catalog: Catalog, seal: Seal, asking: Asking, allowed: bool) -> bytes:
    listed = Listed(error="NODE_LIST_FAILED")
    try:
        if allowed:
            async with asyncio.timeout(DEADLINE - 1):
                listed = Listed(page=await catalog.local.list(asking.query))
    except (CatalogError, TimeoutError):
        listed = Listed(error="APP_SERVER_UNAVAILABLE")
    except Exception as error:
        log.warning("Codex's threads could not be listed: %s", type(error).__name__)
    reply = listed.dump()
    fitting = reply if len(reply) <= LARGEST else Listed(error="NODE_LIST_FAILED").dump()
    return seal.close(f"list {asking.id}", fitting)
