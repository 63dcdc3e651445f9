"""Whether a state is whole. SQLite itself notices only the pages that it happens to read."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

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
    "orders": ("result",),
    "peer_messages": ("result",),
}


class DamagedState(Exception):
    """Says what was found."""


def is_the_cause(error: BaseException | None) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_the_cause, error.exceptions))
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, DamagedState) or code in (
        sqlite3.SQLITE_CORRUPT,
        sqlite3.SQLITE_NOTADB,
    )


@contextmanager
def noticed(path: Path) -> Iterator[None]:
    """Around any use of a state that should exist."""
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
    with (
        noticed(path),
        closing(sqlite3.connect(f"{path.absolute().as_uri()}?{how}", uri=True)) as db,
    ):
        yield db


def check(db: sqlite3.Connection) -> None:
    if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise DamagedState(verdict.splitlines()[-1])
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    if "watches" not in tables:
        raise DamagedState("it holds no threads' table")
    for table in tables & _JSON_COLUMNS.keys():
        for column in _JSON_COLUMNS[table]:
            doubtful = f"{column} IS NOT NULL AND NOT json_valid(CAST({column} AS TEXT))"
            query = f"SELECT CAST({column} AS BLOB) FROM {table} WHERE {doubtful}"
            for (text,) in db.execute(query):
                try:
                    json.loads(text)  # which also takes the Infinity that it writes
                except ValueError:
                    raise DamagedState(f"a row of `{table}` cannot be read") from None
