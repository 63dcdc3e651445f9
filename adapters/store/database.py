"""The connection, its migrations and its transactions."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .schema import MIGRATIONS


class NewerState(Exception):
    """The file was written by a later release."""


class Database:
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self._connection = sqlite3.connect(path, isolation_level=None, timeout=5)
        self._connection.row_factory = sqlite3.Row
        self.execute = self._connection.execute
        self.on_failure: Callable[[BaseException], None] = lambda _: None  # of a transaction
        self._on_commit: list[Callable[[], object]] = []
        self._on_rollback: list[Callable[[], object]] = []
        self.execute("PRAGMA journal_mode = WAL")
        # A reservation must survive a power cut too, or its write could be sent twice.
        self.execute("PRAGMA synchronous = FULL")
        self._migrate()

    def _migrate(self) -> None:
        version = self.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise NewerState(version)
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            self._connection.executescript(
                f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT"
            )

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nested uses join the outermost. Never `await` inside one."""
        if self._connection.in_transaction:
            yield
            return
        self.execute("BEGIN")
        try:
            yield
            self.execute("COMMIT")
        except BaseException as error:
            self._connection.rollback()
            self._finish(reversed(self._on_rollback))
            self.on_failure(error)
            raise
        self._finish(iter(self._on_commit))

    def _finish(self, callbacks: Iterator[Callable[[], object]]) -> None:
        self._on_commit, self._on_rollback = [], []
        for callback in callbacks:
            callback()

    def on_commit(self, callback: Callable[[], object]) -> None:
        if self._connection.in_transaction:
            self._on_commit.append(callback)
        else:
            callback()

    def on_rollback(self, callback: Callable[[], object]) -> None:
        self._on_rollback.append(callback)

    def get(self, key: str) -> Any:
        row = self.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def set(self, key: str, value: object) -> None:
        self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))

    def forget(self, key: str) -> None:
        self.execute("DELETE FROM meta WHERE key = ?", (key,))

    def close(self) -> None:
        self._connection.close()
