"""Builds the parts that a config names. A part's library is imported only if it is configured."""

from functools import partial
from typing import TYPE_CHECKING

from ....adapters.agents.installed import find_codex
from ....adapters.catalog.hosts import Catalog
from ....adapters.judge import Judge
from ....adapters.verifiers.verifier import Verifier
from ....templates.words import say
from ...commands.context import Bot
from ...commands.health import Health
from ...commands.nodes import carry_out_order
from ...config import secrets
from ...config.extras import require_extra
from ...config.files import ConfigError
from ...config.load import Config
from ...engine.agents import catalog as catalog
from ...engine.agents import endpoints as endpoints
from ...engine.agents import links as links
from ...engine.engine import Engine
from ...engine.state import make_state_dir as make_state_dir
from ...engine.state import open_store as open_store
from ...paging.pager import Pager
from .chat_adapters import chats as chats
from .chat_adapters import places as places

if TYPE_CHECKING:
    from ...fleet.gateway import Gateway
    from ...fleet.node import NodeLink
    from ...frontends.web.server import Server
    from ..deadman import Deadman


def verifier(config: Config) -> Verifier:
    return Verifier(config.state_dir / "verifier", find_codex(), config.file.verifier.at_once)


def judge(config: Config, tokens: secrets.Secrets) -> Judge | None:
    table = config.file.judge
    if table is None:
        return None
    key = table.api_key_env and tokens.require(table.api_key_env, "[judge]")
    return Judge(table.url, table.model, key, table.timeout)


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


def node(config: Config, tokens: secrets.Secrets, bot: Bot) -> "NodeLink":
    require_extra("fleet")
    from ...fleet.node import NodeLink

    return NodeLink(config, tokens, bot.engine, bot.catalog, partial(carry_out_order, bot))


def monitors(
    bot: Bot, config: Config, tokens: secrets.Secrets
) -> "tuple[Server | None, Deadman | None]":
    """The web board, and what pings the dead-man URL."""
    health, board, deadman = Health(bot), None, None
    if config.file.deadman:
        from ..deadman import Deadman

        deadman = Deadman(config.file.deadman, tokens, health)
    if config.file.web:
        from ...frontends.web.server import Server

        board = Server(bot, config.file.web, health)
    return board, deadman
