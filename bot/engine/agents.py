"""The sources of threads, and the catalog of them."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from ...adapters.agents.codex.agent import CodexAgent
from ...adapters.agents.codex.endpoint import Endpoint
from ...adapters.agents.hooks.agent import HookAgent
from ...adapters.catalog.codex import CodexHost
from ...adapters.catalog.hosts import Catalog
from ...supervisor.model.enums import Source
from ...templates.words import say
from ..config import secrets
from ..config.files import ConfigError
from ..config.load import Config
from ..config.schema import EndpointTable
from .engine import Engine
from .links import LOCAL, AgentLink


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


def links(
    config: Config, engine: Engine, endpoints: Mapping[str, Endpoint], as_node: bool
) -> dict[str, AgentLink]:
    if as_node and config.file.node and not config.file.node.watch:
        return {}
    return {link.link: link for link in _links(config, engine, endpoints)}


def _links(
    config: Config, engine: Engine, endpoints: Mapping[str, Endpoint]
) -> Iterator[AgentLink]:
    """One for each source. Those that must be asked for are imported only then."""
    daemons = {
        name: AgentLink(
            name, Source.CODEX, engine, partial(CodexAgent, endpoint), bool(endpoint.socket)
        )
        for name, endpoint in endpoints.items()
    }
    yield from daemons.values()
    daemon_ready = daemons[LOCAL].ready
    for source, after in ((Source.CLAUDE_CODE, None), (Source.CODEX_HOOKS, daemon_ready)):
        agent = partial(HookAgent, source, config.state_dir, config.file.hooks.wait, after)
        yield AgentLink(LOCAL, source, engine, agent)
    if config.file.transcripts:
        from ...adapters.agents.transcripts.agent import TranscriptAgent

        paths = config.file.transcripts.patterns(config.path.parent)
        yield AgentLink(
            LOCAL, Source.TRANSCRIPT, engine, partial(TranscriptAgent, paths, daemon_ready)
        )
    if config.file.tmux or config.file.oly:
        yield from _screens(config, engine, daemon_ready)


def _screens(config: Config, engine: Engine, after: asyncio.Event) -> Iterator[AgentLink]:
    from ...adapters.agents.screens.agent import ScreenAgent
    from ...adapters.agents.screens.oly import Oly
    from ...adapters.agents.screens.tmux import Tmux

    tmux, oly = config.file.tmux, config.file.oly
    for source, table, backend in (
        (Source.TMUX, tmux, tmux and Tmux(tmux.socket, tmux.sessions)),
        (Source.OLY, oly, oly and Oly(oly.node)),
    ):
        if table and backend:
            settings = (table.programs, table.silence, table.interrupt, after)
            # Another machine's worktree is not ours to verify, so it is another host.
            host = f"{LOCAL}.{oly.node}" if oly and oly.node and table is oly else LOCAL
            yield AgentLink(host, source, engine, partial(ScreenAgent, source, backend, *settings))
