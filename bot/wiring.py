"""Builds the parts that a config names. Each chat's library is imported only if it is used."""

import asyncio
import importlib.util
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from ..adapters.agents.codex.agent import CodexAgent
from ..adapters.agents.codex.binary import find_codex
from ..adapters.agents.codex.endpoint import Endpoint
from ..adapters.agents.hooks.agent import HookAgent
from ..adapters.catalog.codex import CodexHost
from ..adapters.chats import Chat
from ..adapters.judge import Judge
from ..adapters.store.database import Database, NewerState
from ..adapters.store.state import Store
from ..adapters.verifiers.verifier import Verifier
from ..supervisor.commands import Verb
from ..supervisor.vocabulary import Source
from ..templates.words import say
from .catalog import Catalog
from .config import secrets
from .config.endpoints import EndpointTable
from .config.files import ConfigError, stamp_path
from .config.load import Config
from .config.schema import LarkTable, SlackTable, TelegramTable
from .control_client import DATABASE
from .engine import Engine
from .hosts import LOCAL, Host
from .paging.pager import Pager

if TYPE_CHECKING:
    from .commands.context import Bot
    from .fleet.gateway import Gateway
    from .fleet.node import NodeLink


def make_state_dir(config: Config) -> None:
    try:
        config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            say("problems.bad_state", state_dir=config.state_dir, error=error.strerror)
        ) from None


def open_store(config: Config) -> Store:
    make_state_dir(config)
    try:
        store = Store(config.state_dir / DATABASE)
        store.db.set("stopped_text", say("replies.status_head", running=False))
        stamp_path(config.state_dir).write_text(config.text, encoding="utf-8")
    except NewerState:
        raise ConfigError(say("problems.newer_state", state_dir=config.state_dir)) from None
    except (OSError, sqlite3.Error) as error:
        raise ConfigError(
            say("problems.bad_state", state_dir=config.state_dir, error=error)
        ) from None
    return store


def endpoints(config: Config, tokens: secrets.Secrets) -> dict[str, Endpoint]:
    """By host id. The user's daemon is always one, unless an entry takes its id or its socket."""
    found = {LOCAL: Endpoint()}
    for table in config.file.endpoints:
        if table.url is None:  # a stdio-proxy serves only the catalog
            continue
        endpoint = Endpoint(table.url, _token(table, tokens))
        if not (endpoint.socket and endpoint.socket == found[LOCAL].socket):
            found[table.host_id] = endpoint
    return found


def _token(table: EndpointTable, tokens: secrets.Secrets) -> str | None:
    return table.auth_token_env and tokens.require(table.auth_token_env, f"The endpoint {table.id}")


def catalog(
    config: Config, tokens: secrets.Secrets, instead: Mapping[str, Endpoint] | None = None
) -> Catalog:
    """Opens nothing until it is asked. `instead` keeps the demo away from the user's Codex."""
    label = say("sessions.local_label")
    private = CodexHost.stdio("local", label)
    if instead:
        private = CodexHost.websocket("local", label, instead[LOCAL])
    own, proxies = {LOCAL: private}, []
    for table in config.file.endpoints:
        names = (table.id, table.label or table.host_id.removeprefix("gateway:"))
        if table.url is None:
            own[table.host_id] = CodexHost.stdio(*names, *table.program(config.path.parent))
            proxies.append(own[table.host_id])
        else:
            token = None
            with suppress(ConfigError):  # without its token, this host fails alone
                token = _token(table, tokens)
            own[table.host_id] = CodexHost.websocket(*names, Endpoint(table.url, token))
    return Catalog(list(own.values()), proxies[0] if proxies else private)


def hosts(config: Config, engine: Engine, endpoints: Mapping[str, Endpoint]) -> Iterator[Host]:
    """One for each source. Those that must be asked for are imported only then."""
    daemons = {
        name: Host(name, Source.CODEX, engine, partial(CodexAgent, endpoint), bool(endpoint.socket))
        for name, endpoint in endpoints.items()
    }
    yield from daemons.values()
    daemon_ready = daemons[LOCAL].ready
    for source, after in ((Source.CLAUDE_CODE, None), (Source.CODEX_HOOKS, daemon_ready)):
        agent = partial(HookAgent, source, config.state_dir, config.file.hooks.wait, after)
        yield Host(LOCAL, source, engine, agent)
    if config.file.transcripts:
        from ..adapters.agents.transcripts.agent import TranscriptAgent

        paths = config.file.transcripts.patterns(config.path.parent)
        yield Host(LOCAL, Source.TRANSCRIPT, engine, partial(TranscriptAgent, paths, daemon_ready))
    if config.file.tmux or config.file.oly:
        yield from _screens(config, engine, daemon_ready)


def _screens(config: Config, engine: Engine, after: asyncio.Event) -> Iterator[Host]:
    from ..adapters.agents.screens.agent import ScreenAgent
    from ..adapters.agents.screens.oly import Oly
    from ..adapters.agents.screens.tmux import Tmux

    tmux, oly = config.file.tmux, config.file.oly
    for source, table, backend in (
        (Source.TMUX, tmux, tmux and Tmux(tmux.socket, tmux.sessions)),
        (Source.OLY, oly, oly and Oly(oly.node)),
    ):
        if table and backend:
            settings = (table.programs, table.silence, table.interrupt, after)
            # Another machine's worktree is not ours to verify, so it is another host.
            host = f"{LOCAL}.{oly.node}" if oly and oly.node and table is oly else LOCAL
            yield Host(host, source, engine, partial(ScreenAgent, source, backend, *settings))


def require_fleet_extra() -> None:
    if not all(map(importlib.util.find_spec, ("nats", "cryptography"))):
        raise ConfigError(say("fleet.missing_extra"))


def gateway(
    config: Config, tokens: secrets.Secrets, engine: Engine, pager: Pager, catalog: Catalog
) -> "Gateway | None":
    if config.file.fleet is None:
        return None
    require_fleet_extra()
    from .fleet import listing
    from .fleet.gateway import Gateway

    made = Gateway(config, tokens, engine, pager)
    catalog.sources.append(partial(listing.hosts_of, made))
    return made


def uplink(config: Config, tokens: secrets.Secrets, bot: "Bot") -> "NodeLink":
    require_fleet_extra()
    from .fleet.node import NodeLink

    return NodeLink(config, tokens, bot)


def judge(config: Config, tokens: secrets.Secrets) -> Judge | None:
    table = config.file.judge
    if table is None:
        return None
    key = table.api_key_env and tokens.require(table.api_key_env, "[judge]")
    return Judge(table.url, table.model, key, table.timeout)


def chats(config: Config, tokens: secrets.Secrets, db: Database | None = None) -> list[Chat]:
    """Call within a running event loop. Every token is found before anything is opened."""
    makers: list[Callable[[], Chat]] = []
    if telegram := config.file.telegram:
        token = tokens.require(secrets.TELEGRAM_TOKEN, "[telegram]")
        makers.append(lambda: _telegram(telegram, token, db))
    if slack := config.file.slack:
        bot_token = tokens.require(secrets.SLACK_BOT_TOKEN, "[slack]")
        app_token = tokens.require(secrets.SLACK_APP_TOKEN, "[slack]")
        makers.append(lambda: _slack(slack, bot_token, app_token))
    if lark := config.file.lark:
        app_id = tokens.require(secrets.LARK_APP_ID, "[lark]")
        app_secret = tokens.require(secrets.LARK_APP_SECRET, "[lark]")
        makers.insert(0, lambda: _lark(lark, app_id, app_secret))  # first, as it may be missing
    return [make() for make in makers]


def _telegram(table: TelegramTable, token: str, db: Database | None) -> Chat:
    from ..adapters.chats.telegram import Telegram

    moved = f"telegram_moved:{table.chat_id}"  # a group's id changes when it becomes a supergroup
    return Telegram(
        token,
        table.api_url.removesuffix("/bot"),
        (db and db.get(moved)) or table.chat_id,
        topic=table.topic,
        operators=frozenset(map(str, table.operators)),
        excerpts=table.excerpts,
        menu={v.replace("-", "_"): say(f"help.{v}", local=False).splitlines()[1] for v in Verb},
        on_migrated=lambda chat_id: db.set(moved, chat_id) if db else None,
    )


def _slack(table: SlackTable, bot_token: str, app_token: str) -> Chat:
    from ..adapters.chats.slack import Slack

    return Slack(
        bot_token,
        app_token,
        f"{table.api_url}/",
        table.channel,
        operators=frozenset(table.operators),
        excerpts=table.excerpts,
        wrong_channel=say("refusals.wrong_channel"),
    )


def _lark(table: LarkTable, app_id: str, app_secret: str) -> Chat:
    try:
        from ..adapters.chats.lark import Lark
    except ModuleNotFoundError:
        raise ConfigError(say("problems.lark_extra")) from None

    return Lark(
        app_id,
        app_secret,
        table.api_url.removesuffix("/open-apis"),
        table.chat_id,
        operators=frozenset(table.operators),
        excerpts=table.excerpts,
        wrong_chat=say("refusals.wrong_channel"),
    )


def verifier(config: Config) -> Verifier:
    return Verifier(config.state_dir / "verifier", find_codex(), config.file.verifier.at_once)
