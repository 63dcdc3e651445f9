"""Builds the parts that a config names. A part's library is imported only if it is configured."""

import os
from functools import partial
from typing import TYPE_CHECKING

from ...adapters.agents.installed import find_codex
from ...adapters.catalog.hosts import Catalog
from ...adapters.chats import Chat
from ...adapters.chats.registry import CHATS
from ...adapters.judge import Judge
from ...adapters.store.database import Database
from ...adapters.verifiers.verifier import Verifier
from ...templates.words import say
from ..commands.context import Bot
from ..commands.health import Health
from ..commands.nodes import carry_out_order
from ..config.extras import require_extra
from ..config.files import ConfigError
from ..config.load import Config
from ..config.secrets import Secrets
from ..engine.engine import Engine
from ..paging.pager import Pager
from ..queue.worktrees import Worktrees

if TYPE_CHECKING:
    from ..fleet.gateway import Gateway
    from ..fleet.node import NodeClient
    from ..frontends.web.server import Server
    from .deadman import Deadman


def verifier(config: Config) -> Verifier:
    return Verifier(config.state_dir / "verifier", find_codex(), config.file.verifier.at_once)


def worktrees(config: Config, verifier: Verifier) -> Worktrees:
    ours = {*config.file.secrets, *(name for table in CHATS.values() for name in table.tokens)}
    env = {name: value for name, value in os.environ.items() if name not in ours}
    return Worktrees(config.state_dir / "worktrees", verifier, env)


def judge(config: Config, tokens: Secrets) -> Judge | None:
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
    config: Config, tokens: Secrets, engine: Engine, pager: Pager, catalog: Catalog
) -> "Gateway | None":
    if config.file.fleet is None:
        return None
    require_extra("fleet")
    from ..fleet import orders
    from ..fleet.gateway import Gateway

    made = Gateway(config, tokens, engine, pager)
    catalog.sources.append(partial(orders.hosts_of, made))
    return made


def node(config: Config, tokens: Secrets, bot: Bot) -> "NodeClient":
    require_extra("fleet")
    from ..fleet.node import NodeClient

    return NodeClient(config, tokens, bot.engine, bot.catalog, partial(carry_out_order, bot))


def monitors(bot: Bot, config: Config, tokens: Secrets) -> "tuple[Server | None, Deadman | None]":
    """Builds the web board, and the part that pings the dead-man URL."""
    health, board, deadman = Health(bot), None, None
    if config.file.deadman:
        from .deadman import Deadman

        deadman = Deadman(config.file.deadman, tokens, health)
    if config.file.web:
        from ..frontends.web.server import Server

        board = Server(bot, config.file.web, health)
    return board, deadman


def chats(config: Config, tokens: Secrets, db: Database | None = None) -> list[Chat]:
    """Builds the chats, once every token has been found. It needs a running event loop."""
    ready = []
    for name, table in config.chats.items():
        require_extra(table.name, table.extra_modules)
        wanted = tokens.wanted_by(table)
        ready.append(
            (name, table, {each: tokens.require(each, f"[{table.name}]") for each in wanted})
        )
    opened: dict[str, Chat] = {}
    for name, table, found in ready:
        chat = table.open(found, db)
        chat.name, chat.main = name, opened.get(table.name)
        opened[name] = chat
    return list(opened.values())


def places(config: Config, tokens: Secrets) -> dict[str, str]:
    """Returns where the pages go in each chat."""
    return {
        name: table.place({each: tokens.get(each) or "" for each in table.tokens})
        for name, table in config.chats.items()
    }
