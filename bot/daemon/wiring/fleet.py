"""The two ends of the fleet's link, imported only where one is configured."""

from functools import partial
from typing import TYPE_CHECKING

from ....templates.words import say
from ...commands.catalog import Catalog
from ...config import secrets
from ...config.extras import require_extra
from ...config.files import ConfigError
from ...config.load import Config
from ...engine.engine import Engine
from ...paging.pager import Pager

if TYPE_CHECKING:
    from ...commands.context import Bot
    from ...fleet.gateway import Gateway
    from ...fleet.node import NodeLink


def require_role(config: Config, as_node: bool) -> None:
    if as_node and config.file.node is None:
        raise ConfigError(say("fleet.not_a_node", path=config.path))
    if config.file.node and not (as_node or config.file.fleet):
        raise ConfigError(say("fleet.is_a_node", path=config.path))


def gateway(
    config: Config, tokens: secrets.Secrets, engine: Engine, pager: Pager, catalog: Catalog
) -> "Gateway | None":
    if config.file.fleet is None:
        return None
    require_extra("fleet")
    from ...fleet import listing
    from ...fleet.gateway import Gateway

    made = Gateway(config, tokens, engine, pager)
    catalog.sources.append(partial(listing.hosts_of, made))
    return made


def uplink(config: Config, tokens: secrets.Secrets, bot: "Bot") -> "NodeLink":
    require_extra("fleet")
    from ...fleet.node import NodeLink

    return NodeLink(config, tokens, bot)
