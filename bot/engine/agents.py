"""Builds the links to agents, and the catalog of their stored threads, that a config names."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from ...adapters.agents.codex.agent import CodexAgent
from ...adapters.agents.codex.endpoint import Endpoint
from ...adapters.agents.table import LOCAL, Adapter, Context
from ...adapters.catalog.codex import CodexHost
from ...adapters.catalog.hosts import Catalog
from ...supervisor.model.enums import Source
from ...templates.words import say
from ..config import secrets
from ..config.files import ConfigError
from ..config.load import Config
from ..config.schema import EndpointTable
from .engine import Engine
from .links import AgentLink


def endpoints(config: Config, tokens: secrets.Secrets) -> dict[str, Endpoint]:
    """Returns the endpoints by host id. The user's daemon is one, unless an entry takes its id."""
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
    """Builds the catalog, which connects lazily. `instead` keeps the demo from the user's Codex."""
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
    """Builds a link for each source on each host, and returns them by name."""
    if as_node and config.file.node and not config.file.node.watch:
        return {}
    found: dict[str, AgentLink] = {}
    for host, endpoint in endpoints.items():
        codex = Adapter(Source.CODEX, partial(CodexAgent, endpoint), host, bool(endpoint.socket))
        found[Source.CODEX.link(host)] = AgentLink(engine, codex)
    context = Context(config.path.parent, config.state_dir, found[LOCAL].ready)
    for table in config.file.sources:
        for adapter in table.adapters(context):
            found[adapter.source.link(adapter.host)] = AgentLink(engine, adapter)
    return found
