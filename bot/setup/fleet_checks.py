"""`doctor`'s checks of a gateway and of a node. They need the `fleet` extra."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from ...adapters.control_socket import DATABASE
from ...adapters.fleet import subjects
from ...adapters.fleet.connection import BrokerDown, connected
from ...adapters.fleet.messages import Welcome
from ...adapters.store import damage
from ...adapters.store.fleet import NodeRecord
from ..config.files import ConfigError
from ..config.fleet import FLEET_KEY, NODE_KEY, LinkTable, NodeTable
from ..config.load import Config
from ..config.secrets import Secrets
from ..fleet.broker import broker_of
from ..fleet.node import WELCOME, offers_of, pairing_problem
from .findings import Finding, found

T = TypeVar("T")


async def check(config: Config, tokens: Secrets) -> list[Finding]:
    fleet, node, findings = config.file.fleet, config.file.node, []
    if fleet:
        findings += [await _broker(config, tokens, fleet, "fleet"), *_nodes(config)]
    if node:
        findings += [await _broker(config, tokens, node, "node"), _pairing(config, node)]
    return findings


async def _broker(config: Config, tokens: Secrets, table: LinkTable, subject: str) -> Finding:
    user, name = subjects.GATEWAY, FLEET_KEY
    if isinstance(table, NodeTable):
        user, name = subjects.user(table.id), NODE_KEY
    try:
        async with connected(broker_of(config, table, user, tokens.require(name, f"[{subject}]"))):
            return found("ok", subject, "broker_works", url=table.url)
    except ConfigError as error:
        return Finding("fail", subject, str(error))
    except BrokerDown as error:
        return Finding("fail", subject, error.problem.explanation)


def _stored(config: Config, read: Callable[[Any], T], query: str, *values: str) -> list[T]:
    """Reads without the store, which would make or migrate the state. Damage has its own line."""
    with (
        suppress(damage.DamagedState, sqlite3.Error, ValueError, TypeError),
        damage.opened(config.state_dir / DATABASE) as db,
    ):
        return [read(json.loads(text)) for (text,) in db.execute(query, values)]
    return []


def _nodes(config: Config) -> list[Finding]:
    records = _stored(config, lambda fields: NodeRecord(**fields), "SELECT record FROM nodes")
    nodes = [record for record in records if not record.revoked]
    groups = {
        "nodes_paired": [n.id for n in nodes if n.approved],
        "nodes_pending": [n.id for n in nodes if set(n.asks) - set(n.approved)],
        "nodes_unheard": [n.id for n in nodes if n.heard_at is None],
        "nodes_sharing_nothing": [n.id for n in nodes if n.heard_at and not n.asks],
        "nodes_skewed": [n.id for n in nodes if n.skew],
    }
    return [
        found("ok" if name == "nodes_paired" else "warn", "nodes", name, ids=ids)
        for name, ids in groups.items()
        if ids
    ] or [found("warn", "nodes", "no_nodes")]


def _pairing(config: Config, table: NodeTable) -> Finding:
    query = "SELECT value FROM meta WHERE key = ?"
    last = next(iter(_stored(config, Welcome.model_validate_json, query, WELCOME)), None)
    if not offers_of(table):
        return found("warn", "pairing", "offers_nothing")
    if last is None:
        return found("warn", "pairing", "never_welcomed", id=table.id)
    if problem := pairing_problem(table, last):
        return Finding("fail" if last.revoked else "warn", "pairing", problem.explanation)
    return found("ok", "pairing", "paired", id=table.id, shared=sorted(offers_of(table)))
