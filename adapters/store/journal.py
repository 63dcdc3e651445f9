"""Who did what and why, and every page and silence."""

import json
from collections.abc import Collection
from typing import Any

from .database import Database


class Journal:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, at: float, handle: str | None, event: str, facts: dict[str, object]) -> None:
        self._db.execute(
            "INSERT INTO journal (at, handle, event, facts) VALUES (?, ?, ?, ?)",
            (at, handle, event, json.dumps(facts)),
        )

    def last_id(self) -> int:
        return self._db.execute("SELECT coalesce(max(id), 0) FROM journal").fetchone()[0]

    def between(self, after: int, until: int, event: str) -> list[dict[str, Any]]:
        """The facts of one kind of entry, by id."""
        rows = self._db.execute(
            "SELECT facts FROM journal WHERE id > ? AND id <= ? AND event = ?",
            (after, until, event),
        )
        return [json.loads(row[0]) for row in rows]

    def latest(
        self, handle: str | None, events: Collection[str], most: int
    ) -> list[dict[str, Any]]:
        """The last `most` entries of these kinds, oldest first."""
        of_thread = "handle = ?1" if handle else "?1 IS NULL"
        rows = self._db.execute(
            f"SELECT * FROM journal WHERE {of_thread}"
            " AND event IN (SELECT value FROM json_each(?2)) ORDER BY id DESC LIMIT ?3",
            (handle, json.dumps(list(events)), most),
        ).fetchall()
        return [
            {"at": row["at"], "handle": row["handle"], "event": row["event"]}
            | json.loads(row["facts"])
            for row in reversed(rows)
        ]
