"""Checks the state for damage. SQLite itself checks only the parts that it happens to read."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

# In KiB. The system caches the file anyway, and each connection would grow to hold 2 MiB more.
SMALL_CACHE = "PRAGMA cache_size = -256"
_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_JSON_COLUMNS = {
    "meta": ("value",),
    "watches": ("checkpoint", "status"),
    "remains": ("checkpoint",),
    "receipts": ("envelope",),
    "journal": ("facts",),
    "outbox": ("card",),
    "buttons": ("command",),
    "inbox": ("message",),
    "nodes": ("record",),
    "uplink": ("body",),
    "backlog": ("body",),
    "orders": ("result",),
    "peer_messages": ("result",),
}


class DamagedState(Exception):
    """The message says what was found."""


def is_the_cause(error: BaseException | None) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_the_cause, error.exceptions))
    corrupt = getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPT
    return corrupt or isinstance(error, DamagedState)


@contextmanager
def noticed(path: Path) -> Iterator[None]:
    """Raises `DamagedState` if the file is missing or empty, or SQLite finds it corrupt."""
    # SQLite takes an empty file for a new database, and deletes the log beside it.
    if not (path.exists() and path.stat().st_size):
        raise DamagedState(f"{path.name} is {'empty' if path.exists() else 'gone'}")
    try:
        yield
    except sqlite3.DatabaseError as error:
        if is_the_cause(error):
            raise DamagedState(str(error)) from None
        raise


@contextmanager
def opened(path: Path, how: str = "mode=rw") -> Iterator[sqlite3.Connection]:
    uri = f"{path.absolute().as_uri()}?{how}"
    with noticed(path), closing(sqlite3.connect(uri, uri=True)) as db:
        db.execute(SMALL_CACHE)
        yield db


def check(db: sqlite3.Connection) -> None:
    if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise DamagedState(verdict.splitlines()[-1])
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    if "watches" not in tables:
        raise DamagedState("it holds no threads' table")
    for table in tables & _JSON_COLUMNS.keys():
        for column in _JSON_COLUMNS[table]:
            suspect = f"{column} IS NOT NULL AND NOT json_valid(CAST({column} AS TEXT))"
            query = f"SELECT CAST({column} AS BLOB) FROM {table} WHERE {suspect}"
            for (text,) in db.execute(query):
                try:
                    json.loads(text)  # unlike SQLite, Python reads the Infinity that it writes
                except ValueError:
                    raise DamagedState(f"a row of `{table}` cannot be read") from None
