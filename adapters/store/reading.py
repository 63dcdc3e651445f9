"""Reads the state without changing it: no migration, no lease, and no file written or left."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from pydantic_core import from_json

from . import damage
from .database import known_version
from .watches import load_each

Found = TypeVar("Found")


class ReadOnlyState:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._execute = connection, connection.execute

    def check(self) -> None:
        """Raises for any damage that opening the state and loading its watches would find."""
        damage.check(self._connection)
        for _ in load_each(self._execute("SELECT checkpoint FROM watches")):
            pass

    def copy_to(self, target: Path) -> None:
        with closing(sqlite3.connect(target)) as copy:
            self._connection.backup(copy)

    def journal(self) -> Iterator[tuple[str | None, str, Any]]:
        """Yields each row's thread, event and facts, oldest first. Broken facts are None."""
        for handle, event, text in self._execute(
            "SELECT handle, event, CAST(facts AS BLOB) FROM journal ORDER BY id"
        ):
            try:
                facts = from_json(text)  # several times quicker than `json` on short texts
            except ValueError:
                facts = None
            yield handle, event, facts

    def folders(self) -> list[str]:
        rows = self._execute(
            "SELECT DISTINCT json_extract(CAST(checkpoint AS TEXT), '$.cwd') FROM watches"
            " WHERE json_valid(CAST(checkpoint AS TEXT))"
        )
        return [folder for (folder,) in rows if folder and isinstance(folder, str)]


def read_state(path: Path, read: Callable[[ReadOnlyState], Found]) -> Found | None:
    """Returns None if there is no state yet. `read` may be called twice."""
    path = path.resolve()
    log, index = Path(f"{path}-wal"), Path(f"{path}-shm")
    if not path.exists():
        return None
    if not log.exists():
        # Even a read-only connection would create the log and its index, and leave them behind.
        before = path.stat().st_mtime_ns
        found = _read(path, "immutable=1", read)
        if path.stat().st_mtime_ns == before:  # else a daemon has started meanwhile
            return found
    return _read(path, "mode=ro&readonly_shm=1" if index.exists() else "mode=ro", read)


def _read(path: Path, how: str, read: Callable[[ReadOnlyState], Found]) -> Found:
    with damage.opened(path, how) as connection:
        known_version(connection)
        return read(ReadOnlyState(connection))
