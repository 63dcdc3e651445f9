"""Stores what each thread was doing. A row holds from its time until the thread's next row."""

from enum import StrEnum

from .database import Table


class Doing(StrEnum):
    WORKING = "working"
    WAITING = "waiting"  # on a person
    VERIFYING = "verifying"
    STALLED = "stalled"
    IDLE = "idle"
    UNSEEN = "unseen"  # the bot was down, or the thread out of sight


class TimelineTable(Table):
    def add(self, handle: str, at: float, doing: Doing) -> None:
        self._db.execute("INSERT INTO timeline VALUES (?, ?, ?)", (handle, at, doing))

    def in_force(self, handle: str, at: float = float("inf")) -> tuple[float, Doing] | None:
        row = self._db.execute(
            "SELECT at, doing FROM timeline WHERE handle = ? AND at <= ?"
            " ORDER BY at DESC, rowid DESC LIMIT 1",
            (handle, at),
        ).fetchone()
        return (row[0], Doing(row[1])) if row else None

    def since(self, handle: str, start: float) -> list[tuple[float, Doing]]:
        """Lists the changes, oldest first, beginning with what was already going on at `start`."""
        rows = self._db.execute(
            "SELECT at, doing FROM timeline WHERE handle = ? AND at > ? ORDER BY at, rowid",
            (handle, start),
        )
        changes = [(at, Doing(doing)) for at, doing in rows]
        earlier = self.in_force(handle, start)
        return [(start, earlier[1]), *changes] if earlier else changes

    def forget(self, handle: str) -> None:
        self._db.execute("DELETE FROM timeline WHERE handle = ?", (handle,))

    def prune(self, handle: str, before: float) -> None:
        """Deletes older rows. The one in force at `before` stays, unless the thread was idle."""
        self._db.execute(
            "DELETE FROM timeline WHERE handle = ?1 AND at < ?2 AND (doing = 'idle'"
            " OR at < (SELECT max(at) FROM timeline WHERE handle = ?1 AND at <= ?2))",
            (handle, before),
        )
