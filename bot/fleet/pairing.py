"""Keeps track of a gateway's nodes: what each asks to share, and what a person has approved."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from ...adapters.fleet import keys
from ...adapters.fleet.keys import Signer
from ...adapters.fleet.messages import Consent, Hello, Position
from ...adapters.problems import Problem
from ...adapters.store.fleet import NodeRecord, Roster
from ...supervisor.model.enums import ErrorCode, Refusal

HELLOS_AT_ONCE, HELLOS_A_SECOND = 30, 5
POSTS_AT_ONCE, POSTS_A_SECOND = 20, 0.2


class RateLimit:
    """A token bucket, which keeps one node from crowding out the rest."""

    def __init__(self, at_once: int, a_second: float) -> None:
        self._most, self._rate = at_once, a_second
        self._left, self._at = float(at_once), time.monotonic()

    def spend(self) -> bool:
        now = time.monotonic()
        self._left, self._at = min(self._most, self._left + (now - self._at) * self._rate), now
        if allowed := self._left >= 1:
            self._left -= 1
        return allowed


@cache
def _consents(*names: str) -> frozenset[Consent]:
    return frozenset(map(Consent, names))


@dataclass
class Node:
    """A node as the running gateway sees it. Only `record` is stored."""

    record: NodeRecord
    signer: Signer
    connected: bool = False
    outdated: bool = False  # it speaks another protocol
    problem: Problem | None = None
    clock_ahead: float = 0  # how far its clock is ahead of our monotonic one
    skew_seen: float | None = None  # in its last hello, and not yet confirmed by another
    projects: tuple[str, ...] = ()  # as of its last hello
    left: bool = False  # it said goodbye, which frees its id for another machine
    duplicate_at: float | None = None  # when another machine last used its id
    behind: tuple[Position, float] | None = None  # where we lag behind its log, and since when
    hellos: RateLimit = field(default_factory=lambda: RateLimit(HELLOS_AT_ONCE, HELLOS_A_SECOND))
    posts: RateLimit = field(default_factory=lambda: RateLimit(POSTS_AT_ONCE, POSTS_A_SECOND))
    requests: RateLimit = field(default_factory=lambda: RateLimit(POSTS_AT_ONCE, POSTS_A_SECOND))
    resend_asked_at: Position | None = None
    has_stream: bool = False  # on this connection

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def host_id(self) -> str:
        return f"node:{self.id}"

    @property
    def consents(self) -> frozenset[Consent]:
        return _consents(*self.record.approved)

    @property
    def pending(self) -> list[str]:
        return [name for name in self.record.asks if name not in self.record.approved]

    @property
    def request_id(self) -> str:
        """Names exactly what it asks now, so that approving by it cannot approve more."""
        asked = f"{self.id} {self.record.salt} {self.record.asks}"
        return f"{self.id}.{hashlib.sha256(asked.encode()).hexdigest()[:6]}"

    @property
    def applied(self) -> Position:
        return Position(epoch=self.record.epoch, number=self.record.applied, mark=self.record.mark)

    def now(self) -> float:
        """Returns the time by the node's clock, which may differ from ours."""
        return time.monotonic() + self.clock_ahead


class Pairing:
    def __init__(self, roster: Roster, fleet_key: str) -> None:
        self.roster, self._fleet_key = roster, fleet_key
        self._nodes: dict[str, Node] = {}
        self.reload()

    def reload(self) -> None:
        """`nodes setup` enrols nodes from its own process."""
        for record in self.roster.all():
            self._learn(record)

    def _learn(self, record: NodeRecord) -> None:
        known = self._nodes.get(record.id)
        if known is None or known.record.salt != record.salt:
            key = keys.node_key(self._fleet_key, record.id, record.salt)
            self._nodes[record.id] = Node(record, Signer(key))

    def enrolled(self, node_id: str) -> Node | None:
        """Unlike `get`, this also finds a node that was enrolled just now, or is revoked."""
        if self.get(node_id) is None and (record := self.roster.get(node_id)):
            self._learn(record)
        return self._nodes.get(node_id)

    def __iter__(self) -> Iterator[Node]:
        return iter(list(self._nodes.values()))

    def get(self, node_id: str) -> Node | None:
        node = self._nodes.get(node_id)
        return None if node is None or node.record.revoked else node

    def named(self, name: str) -> Node:
        self.reload()
        name = name.lower().removeprefix("node:")
        node = self.get(name.partition(".")[0])
        if node is None:
            known = [node.id for node in self if not node.record.revoked]
            raise Refusal(ErrorCode.INVALID_ARGUMENT, "unknown_node", given=name[:80], valid=known)
        if name not in (node.id, node.request_id):
            raise Refusal(ErrorCode.WRONG_STATE, "request_changed", node=node.id)
        return node

    def note_offers(self, node: Node, hello: Hello) -> bool:
        """Returns whether they have changed. An offer that is withdrawn loses its approval."""
        record, asks = node.record, [name for name in Consent if name in hello.offers]
        if (asks, hello.label) == (record.asks, record.label):
            return False
        record.asks, record.label = list(asks), hello.label
        record.approved = [name for name in record.approved if name in asks]
        self.roster.save(record)
        return True

    def approve(self, node: Node) -> None:
        if not node.pending:
            heard = node.record.heard_at is not None
            raise Refusal(ErrorCode.WRONG_STATE, "nothing_pending", node=node.id, heard=heard)
        node.record.approved = list(node.record.asks)
        self.roster.save(node.record)

    def revoke(self, node: Node) -> None:
        node.record.revoked, node.record.asks, node.record.approved = True, [], []
        self.roster.save(node.record)
