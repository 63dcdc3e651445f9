"""The connection, its migrations and its transactions."""

import json
import secrets
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from . import damage
from .schema import MIGRATIONS

OPEN_WAIT = 60


class NewerState(Exception):
    """The file was written by a later release."""


def _logs(path: Path) -> list[Path]:
    return [Path(f"{path}-wal"), Path(f"{path}-shm")]


def _migration(script: str, version: int) -> str:
    return f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {version}; COMMIT"


def _create(path: Path) -> None:
    """Whole or not at all, so that an empty file is always a damaged one."""
    draft = Path(f"{path}.new")
    for leftover in (draft, *_logs(draft), *_logs(path)):
        leftover.unlink(missing_ok=True)
    draft.touch(mode=0o600)
    with closing(sqlite3.connect(draft, isolation_level=None)) as db:
        db.executescript(_migration(";".join(MIGRATIONS), len(MIGRATIONS)))
        db.execute("PRAGMA journal_mode = WAL")
    draft.replace(path.resolve())


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.on_failure: Callable[[BaseException], None] = lambda _: None  # of a transaction
        self._on_commit: list[Callable[[], object]] = []
        self._on_rollback: list[Callable[[], object]] = []
        # One process at a time makes or migrates it.
        with FileLock(f"{path}.lock", mode=0o600, timeout=OPEN_WAIT):
            if not path.exists():
                _create(path)
            for log in _logs(path):  # they keep the mode that the file had when they were made
                with suppress(FileNotFoundError):
                    log.chmod(0o600)
            with damage.noticed(path), ExitStack() as unless_opened:
                self._connection = sqlite3.connect(path, isolation_level=None, timeout=5)
                unless_opened.callback(self.close)
                self.execute = self._connection.execute
                self._set_up()
                unless_opened.pop_all()

    def _set_up(self) -> None:
        version = self.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise NewerState(version)
        damage.check(self._connection)
        self._connection.row_factory = sqlite3.Row
        self.execute("PRAGMA journal_mode = WAL")
        # A reservation must survive a power cut too, or its write could be sent twice.
        self.execute("PRAGMA synchronous = FULL")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            self._connection.executescript(_migration(script, number))
        if self.get("installation") is None:
            self.set("installation", secrets.token_hex(8))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nested uses join the outermost. Never `await` inside one."""
        if self._connection.in_transaction:
            yield
            return
        try:
            # Or it would fail, and not wait, if another process wrote between its read and write.
            self.execute("BEGIN IMMEDIATE")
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
