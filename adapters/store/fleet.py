"""A gateway's nodes; and a node's log for its gateway, and the orders that it has taken."""

import hashlib
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from .database import Database

ORDERS_KEPT = 86400


@dataclass
class NodeRecord:
    id: str
    salt: str  # of its key
    label: str = ""
    asks: list[str] = field(default_factory=list)
    approved: list[str] = field(default_factory=list)
    revoked: bool = False
    epoch: int = 0
    applied: int = 0
    mark: str = ""  # of that entry
    seat: str = ""  # the machine that has this id
    skew: float = 0  # how far its clock is ahead, if that is enough to matter
    heard_at: float | None = None  # as of the last time that anything else was stored
    silence_page: str | None = None


_NODE = TypeAdapter(NodeRecord)


class Roster:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[NodeRecord]:
        rows = self._db.execute("SELECT record FROM nodes ORDER BY id")
        return [_NODE.validate_json(row[0]) for row in rows]

    def get(self, node_id: str) -> NodeRecord | None:
        row = self._db.execute("SELECT record FROM nodes WHERE id = ?", (node_id,)).fetchone()
        return _NODE.validate_json(row[0]) if row else None

    def save(self, record: NodeRecord) -> None:
        stored = _NODE.dump_json(record).decode()
        self._db.execute("INSERT OR REPLACE INTO nodes VALUES (?, ?)", (record.id, stored))


class Uplink:
    """An entry stays until the gateway, not the broker, says that it has it."""

    def __init__(self, db: Database) -> None:
        self._db = db

    @property
    def epoch(self) -> int:
        return self._db.get("uplink_epoch") or 0

    @property
    def confirmed(self) -> int:
        return self._db.get("uplink_confirmed") or 0

    @property
    def last(self) -> int:
        return self._db.execute("SELECT max(number) FROM uplink").fetchone()[0] or self.confirmed

    def restart(self, epoch: int) -> None:
        self._db.execute("DELETE FROM uplink")
        self._db.set("uplink_epoch", epoch)
        self._db.set("uplink_confirmed", 0)
        self._db.forget("uplink_mark")

    def mark(self, number: int) -> str:
        """Tells this entry from another that once had its number. From `confirmed` on."""
        row = self._db.execute("SELECT body FROM uplink WHERE number = ?", (number,)).fetchone()
        if row is None:
            return self._db.get("uplink_mark") or ""
        return hashlib.sha256(row[0].encode()).hexdigest()[:12]

    def add(self, body: bytes) -> None:
        self._db.execute("INSERT INTO uplink VALUES (?, ?)", (self.last + 1, body.decode()))

    def after(self, number: int, most: int = 50) -> list[tuple[int, str]]:
        query = "SELECT number, body FROM uplink WHERE number > ? ORDER BY number LIMIT ?"
        return [(row[0], row[1]) for row in self._db.execute(query, (number, most))]

    def confirm(self, number: int) -> None:
        if number > self.confirmed:
            self._db.set("uplink_mark", self.mark(number))
            self._db.execute("DELETE FROM uplink WHERE number <= ?", (number,))
            self._db.set("uplink_confirmed", number)


class Orders:
    def __init__(self, db: Database) -> None:
        self._db = db

    def take(self, order_id: str, now: float) -> bool:
        """False for one that has come before."""
        with self._db.transaction():
            self._db.execute("DELETE FROM orders WHERE at < ?", (now - ORDERS_KEPT,))
            query = "INSERT OR IGNORE INTO orders VALUES (?, ?, NULL)"
            return bool(self._db.execute(query, (order_id, now)).rowcount)

    def finish(self, order_id: str, result: bytes) -> None:
        self._db.execute("UPDATE orders SET result = ? WHERE id = ?", (result.decode(), order_id))

    def result(self, order_id: str) -> bytes | None:
        row = self._db.execute("SELECT result FROM orders WHERE id = ?", (order_id,)).fetchone()
        return row[0].encode() if row and row[0] else None
