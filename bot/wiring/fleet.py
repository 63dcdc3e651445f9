"""The two ends of the fleet's link, imported only where one is configured."""

from functools import partial
from typing import TYPE_CHECKING

from ..catalog import Catalog
from ..config import secrets
from ..config.load import Config
from ..engine import Engine
from ..extras import require_extra
from ..paging.pager import Pager

if TYPE_CHECKING:
    from ..commands.context import Bot
    from ..fleet.gateway import Gateway
    from ..fleet.node import NodeLink


def gateway(
    config: Config, tokens: secrets.Secrets, engine: Engine, pager: Pager, catalog: Catalog
) -> "Gateway | None":
    if config.file.fleet is None:
        return None
    require_extra("fleet")
    from ..fleet import listing
    from ..fleet.gateway import Gateway

    made = Gateway(config, tokens, engine, pager)
    catalog.sources.append(partial(listing.hosts_of, made))
    return made


def uplink(config: Config, tokens: secrets.Secrets, bot: "Bot") -> "NodeLink":
    require_extra("fleet")
    from ..fleet.node import NodeLink

    return NodeLink(config, tokens, bot)
