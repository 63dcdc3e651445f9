"""The journal records who did what and why, every page, and every decision not to page."""

import json
from collections.abc import Collection
from typing import Any

from .database import Table


class Journal(Table):
    def add(self, at: float, handle: str | None, event: str, facts: dict[str, object]) -> None:
        self._db.execute(
            "INSERT INTO journal (at, handle, event, facts) VALUES (?, ?, ?, ?)",
            (at, handle, event, json.dumps(facts)),
        )

    def last_id(self) -> int:
        return self._db.last_id("journal")

    def between(self, after: int, until: int, event: str) -> list[dict[str, Any]]:
        """Returns the facts of one event's entries, in a range of ids."""
        query = "SELECT facts FROM journal WHERE id > ? AND id <= ? AND event = ?"
        return [json.loads(facts) for (facts,) in self._db.execute(query, (after, until, event))]

    def latest(
        self, handle: str | None, events: Collection[str], most: int
    ) -> list[dict[str, Any]]:
        """Returns the last `most` entries of these events, oldest first."""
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
