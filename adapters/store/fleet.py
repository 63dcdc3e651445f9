"""The fleet's tables. A gateway stores its nodes, and a node its log and its orders."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from .database import Table

ORDERS_KEPT = 86400
RESULTS_KEPT = 100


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


def mark_of(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:12]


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

    @property
    def length(self) -> int:
        query = "SELECT (SELECT max(number) FROM uplink) - (SELECT min(number) FROM uplink) + 1"
        return self._db.value(query) or 0

    def restart(self, epoch: int) -> None:
        self._db.execute("DELETE FROM uplink")
        self._db.set("uplink_epoch", epoch)
        self._db.set("uplink_confirmed", 0)
        self._db.forget("uplink_mark")

    def mark(self, number: int) -> str:
        """Hashes the confirmed entry or a later one, to tell it from another of that number."""
        if body := self._db.value("SELECT body FROM uplink WHERE number = ?", number):
            return mark_of(body)
        return self._db.get("uplink_mark") or ""

    def add(self, body: bytes) -> None:
        self._db.execute("INSERT INTO uplink VALUES (?, ?)", (self.last + 1, body.decode()))

    def after(self, number: int, most: int) -> list[tuple[int, str]]:
        query = "SELECT number, body FROM uplink WHERE number > ? ORDER BY number LIMIT ?"
        return self._db.execute(query, (number, most)).fetchall()

    def bodies(self) -> Iterator[str]:
        return (row[0] for row in self._db.execute("SELECT body FROM uplink ORDER BY number"))

    def confirm(self, number: int) -> None:
        if number > self.confirmed:
            self._db.set("uplink_mark", self.mark(number))
            self._db.execute("DELETE FROM uplink WHERE number <= ?", (number,))
            self._db.set("uplink_confirmed", number)


class Backlog(Table):
    """The reports that wait for a place in a node's log, one for each thread."""

    def is_empty(self) -> bool:
        return not self._db.value("SELECT 1 FROM backlog")

    def get(self, thread: str) -> str | None:
        return self._db.value("SELECT body FROM backlog WHERE thread = ?", thread)

    def put(self, thread: str, rank: int, body: bytes) -> None:
        query = (
            "INSERT INTO backlog VALUES (?1, ?2, ?3)"
            " ON CONFLICT (thread) DO UPDATE SET rank = ?2, body = ?3"
        )
        self._db.execute(query, (thread, rank, body.decode()))

    def drop(self, thread: str) -> bool:
        return bool(self._db.execute("DELETE FROM backlog WHERE thread = ?", (thread,)).rowcount)

    def take(self) -> str | None:
        """Removes and returns the oldest report of the lowest rank."""
        query = "SELECT thread, body FROM backlog ORDER BY rank, rowid LIMIT 1"
        if row := self._db.execute(query).fetchone():
            self.drop(row["thread"])
        return row and row["body"]

    def clear(self) -> None:
        self._db.execute("DELETE FROM backlog")


class Orders(Table):
    """Remembers a gateway's orders and their results, so that a node carries out each once."""

    def take(self, order_id: str, now: float) -> bool:
        """Returns False for an order that has come before."""
        with self._db.transaction():
            self._db.execute("DELETE FROM orders WHERE at < ?", (now - ORDERS_KEPT,))
            query = "INSERT OR IGNORE INTO orders VALUES (?, ?, NULL)"
            return bool(self._db.execute(query, (order_id, now)).rowcount)

    def finish(self, order_id: str, result: bytes) -> None:
        """An older order keeps only its id, which is enough to refuse a repeat."""
        older = "SELECT id FROM orders WHERE result IS NOT NULL ORDER BY at DESC LIMIT -1 OFFSET ?"
        with self._db.transaction():
            query = "UPDATE orders SET result = ? WHERE id = ?"
            self._db.execute(query, (result.decode(), order_id))
            query = f"UPDATE orders SET result = NULL WHERE id IN ({older})"
            self._db.execute(query, (RESULTS_KEPT,))

    def result(self, order_id: str) -> bytes | None:
        result = self._db.value("SELECT result FROM orders WHERE id = ?", order_id)
        return result.encode() if result else None
