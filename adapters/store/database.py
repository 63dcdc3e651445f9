"""Opens the SQLite file, migrates it, and runs its transactions."""

import json
import secrets
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from . import damage
from .schema import MIGRATIONS

OPEN_WAIT = 60
IN_MEMORY = Path(":memory:")

T = TypeVar("T")


class NewerState(Exception):
    """The file was written by a later release."""


def known_version(connection: sqlite3.Connection) -> int:
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise NewerState(version)
    return version


def _logs(path: Path) -> list[Path]:
    return [Path(f"{path}-wal"), Path(f"{path}-shm")]


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    if script := ";".join(MIGRATIONS[version:]):
        connection.executescript(
            f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {len(MIGRATIONS)}; COMMIT"
        )


def _create(path: Path) -> None:
    """Makes the file whole or not at all, so that an empty file is always a damaged one."""
    draft = Path(f"{path}.new")
    for leftover in (draft, *_logs(draft), *_logs(path)):
        leftover.unlink(missing_ok=True)
    draft.touch(mode=0o600)
    with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
        _migrate(connection, 0)
        connection.execute("PRAGMA journal_mode = WAL")
    draft.replace(path.resolve())


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    """Holds a lock, so that one process at a time creates or migrates the file."""
    with FileLock(f"{path}.lock", mode=0o600, timeout=OPEN_WAIT):
        if not path.exists():
            _create(path)
        for log in _logs(path):  # they keep the mode that the file had when they were made
            with suppress(FileNotFoundError):
                log.chmod(0o600)
        with damage.noticed(path):
            yield


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.on_failure: Callable[[BaseException], None] = lambda _: None  # of a transaction
        self._on_commit: list[Callable[[], object]] = []
        self._on_rollback: list[Callable[[], object]] = []
        with nullcontext() if path == IN_MEMORY else _opening(path), ExitStack() as unless_opened:
            self._connection = sqlite3.connect(path, isolation_level=None, timeout=5)
            self.execute, self.close = self._connection.execute, self._connection.close
            unless_opened.callback(self.close)
            self._set_up()
            unless_opened.pop_all()

    def _set_up(self) -> None:
        version = known_version(self._connection)
        self.execute(damage.SMALL_CACHE)
        if self.path != IN_MEMORY:
            damage.check(self._connection)
        self._connection.row_factory = sqlite3.Row
        self.execute("PRAGMA journal_mode = WAL")
        # A reservation must survive a power cut too, or its write could be sent twice.
        self.execute("PRAGMA synchronous = FULL")
        self.execute("PRAGMA cache_spill = OFF")  # a large transaction writes only at its commit
        _migrate(self._connection, version)
        if self.get("installation") is None:
            self.set("installation", secrets.token_hex(8))
        self.installation: str = self.get("installation")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nested uses join the outermost. Never `await` inside one."""
        if self._connection.in_transaction:
            yield
            return
        try:
            # A deferred one would fail, and not wait, if another process wrote after its read.
            self.execute("BEGIN IMMEDIATE")
            yield
            self.execute("COMMIT")
        except BaseException as error:
            self._connection.rollback()
            self._finish(reversed(self._on_rollback))
            self.on_failure(error)
            raise
        self._finish(self._on_commit)

    def _finish(self, callbacks: Iterable[Callable[[], object]]) -> None:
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

    def in_slices(self, items: Sequence[T], size: int, work: Callable[[T], None]) -> Iterator[None]:
        """Commits and yields after every `size` items, so that a long job holds up no page."""
        for first in range(0, len(items), size):
            with self.transaction():
                for item in items[first : first + size]:
                    work(item)
            yield

    def value(self, query: str, *parameters: object) -> Any:
        """Returns the first column of the first row, or None if there is no row."""
        row = self.execute(query, parameters).fetchone()
        return row[0] if row else None

    def last_id(self, table: str) -> int:
        return self.value(f"SELECT max(id) FROM {table}") or 0

    def get(self, key: str) -> Any:
        return json.loads(self.value("SELECT value FROM meta WHERE key = ?", key) or "null")

    def set(self, key: str, value: object) -> None:
        self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))

    def forget(self, key: str) -> None:
        self.execute("DELETE FROM meta WHERE key = ?", (key,))


class Table:
    """The base of the classes that hold one table's queries."""

    def __init__(self, db: Database) -> None:
        self._db = db
