"""The fleet's tables. A gateway stores its nodes, and a node its log and its orders."""

import hashlib
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from .database import Table

ORDERS_KEPT = 86400


@dataclass
class NodeRecord:
    id: str
    salt: str  # of its key
    label: str = ""
    asks: list[str] = field(default_factory=list)  # the consents that the node offers
    approved: list[str] = field(default_factory=list)  # those that a person has approved
    revoked: bool = False
    epoch: int = 0  # with the next two, the last entry of its log that has been applied
    applied: int = 0
    mark: str = ""
    seat: str = ""  # identifies the machine that holds this node id
    skew: float = 0  # how far its clock is ahead, if that is enough to matter
    heard_at: float | None = None  # stored only along with other changes
    silence_page: str | None = None  # the open page that says that it is silent


_NODE = TypeAdapter(NodeRecord)


class Roster(Table):
    def all(self) -> list[NodeRecord]:
        rows = self._db.execute("SELECT record FROM nodes ORDER BY id")
        return [_NODE.validate_json(row[0]) for row in rows]

    def get(self, node_id: str) -> NodeRecord | None:
        record = self._db.value("SELECT record FROM nodes WHERE id = ?", node_id)
        return _NODE.validate_json(record) if record else None

    def save(self, record: NodeRecord) -> None:
        stored = _NODE.dump_json(record).decode()
        self._db.execute("INSERT OR REPLACE INTO nodes VALUES (?, ?)", (record.id, stored))


class Uplink(Table):
    """A node's log. An entry stays until the gateway, not the broker, says that it has it."""

    @property
    def epoch(self) -> int:
        return self._db.get("uplink_epoch") or 0

    @property
    def confirmed(self) -> int:
        return self._db.get("uplink_confirmed") or 0

    @property
    def last(self) -> int:
        return self._db.value("SELECT max(number) FROM uplink") or self.confirmed

    def restart(self, epoch: int) -> None:
        self._db.execute("DELETE FROM uplink")
        self._db.set("uplink_epoch", epoch)
        self._db.set("uplink_confirmed", 0)
        self._db.forget("uplink_mark")

    def mark(self, number: int) -> str:
        """Hashes the confirmed entry or a later one, to tell it from another of that number."""
        if body := self._db.value("SELECT body FROM uplink WHERE number = ?", number):
            return hashlib.sha256(body.encode()).hexdigest()[:12]
        return self._db.get("uplink_mark") or ""

    def add(self, body: bytes) -> None:
        self._db.execute("INSERT INTO uplink VALUES (?, ?)", (self.last + 1, body.decode()))

    def after(self, number: int, most: int = 50) -> list[tuple[int, str]]:
        query = "SELECT number, body FROM uplink WHERE number > ? ORDER BY number LIMIT ?"
        return self._db.execute(query, (number, most)).fetchall()

    def confirm(self, number: int) -> None:
        if number > self.confirmed:
            self._db.set("uplink_mark", self.mark(number))
            self._db.execute("DELETE FROM uplink WHERE number <= ?", (number,))
            self._db.set("uplink_confirmed", number)


class Orders(Table):
    """Remembers a gateway's orders and their results, so that a node carries out each once."""

    def take(self, order_id: str, now: float) -> bool:
        """Returns False for an order that has come before."""
        with self._db.transaction():
            self._db.execute("DELETE FROM orders WHERE at < ?", (now - ORDERS_KEPT,))
            query = "INSERT OR IGNORE INTO orders VALUES (?, ?, NULL)"
            return bool(self._db.execute(query, (order_id, now)).rowcount)

    def finish(self, order_id: str, result: bytes) -> None:
        self._db.execute("UPDATE orders SET result = ? WHERE id = ?", (result.decode(), order_id))

    def result(self, order_id: str) -> bytes | None:
        result = self._db.value("SELECT result FROM orders WHERE id = ?", order_id)
        return result.encode() if result else None
