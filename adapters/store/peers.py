"""Stores the A2A tasks that other agents see, and a digest of each message that they send."""

import json
from dataclasses import astuple, dataclass
from enum import StrEnum
from typing import Any

from .database import Table


class TaskState(StrEnum):
    OPEN = "input-required"
    SENDING = "working"
    SETTLED = "completed"
    DROPPED = "canceled"
    FAILED = "failed"


@dataclass(frozen=True)
class PeerTask:
    id: str  # the id of its page
    handle: str
    kind: str
    fate: str
    outcome: str
    revision: int
    at: float  # of its last change


class PeerTasks(Table):
    def _select(self, where: str, *values: object) -> list[PeerTask]:
        rows = self._db.execute(f"SELECT * FROM peer_tasks WHERE {where}", values)
        return [PeerTask(*row) for row in rows]

    def get(self, task_id: str) -> PeerTask | None:
        return next(iter(self._select("id = ?", task_id)), None)

    def unfinished(self, handle: str) -> list[PeerTask]:
        where = "handle = ? AND fate IN (?, ?)"
        return self._select(where, handle, TaskState.OPEN, TaskState.SENDING)

    def newest_first(self) -> list[PeerTask]:
        return self._select("true ORDER BY at DESC, id DESC")

    def save(self, task: PeerTask) -> None:
        query = "INSERT OR REPLACE INTO peer_tasks VALUES (?, ?, ?, ?, ?, ?, ?)"
        self._db.execute(query, astuple(task))

    def forget(self, task_id: str) -> None:
        self._db.execute("DELETE FROM peer_tasks WHERE id = ?", (task_id,))
        self._db.execute("DELETE FROM peer_messages WHERE task = ?", (task_id,))

    def forget_thread(self, handle: str) -> None:
        for task in self._select("handle = ?", handle):
            self.forget(task.id)

    def message(self, key: str) -> tuple[str, dict[str, Any] | None] | None:
        """Returns the digest and the result, which is None while pending or after a crash."""
        query = "SELECT digest, result FROM peer_messages WHERE key = ?"
        row = self._db.execute(query, (key,)).fetchone()
        return (row[0], row[1] and json.loads(row[1])) if row else None

    def keep_message(
        self, key: str, task_id: str, digest: str, result: dict[str, Any] | None = None
    ) -> None:
        query = "INSERT OR REPLACE INTO peer_messages VALUES (?, ?, ?, ?)"
        self._db.execute(query, (key, task_id, digest, result and json.dumps(result)))
