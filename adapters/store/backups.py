"""A backup is a copy of the database, with one more table for the files beside it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import groupby
from pathlib import Path, PurePosixPath

from . import damage
from .database import Database
from .reading import ReadOnlyState, read_state

TABLE = "backup_files"
BASELINES = PurePosixPath("verifier/shadows")  # the verifier's git repositories
PIECE = 8 * 2**20


def copy_database(source: Path, target: Path) -> None:
    """Copies the state as of one moment, even while others write, and does not migrate it."""
    with damage.opened(source) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)
        new.execute("PRAGMA journal_mode = DELETE")  # so that it is one file


def write(database: Path, target: Path) -> tuple[int, int]:
    """Writes a backup, and returns how many threads and files it holds."""
    # The database is copied first, since a tree's files are stored before any watch names it.
    copy_database(database, target)
    with damage.opened(target) as db, db:
        db.execute(f"CREATE TABLE {TABLE} (path TEXT NOT NULL, piece BLOB NOT NULL)")
        db.executemany(f"INSERT INTO {TABLE} VALUES (?, ?)", _pieces(database.parent))
    read_state(target, ReadOnlyState.check)
    with damage.opened(target) as db:
        counts = f"SELECT (SELECT count(*) FROM watches), count(DISTINCT path) FROM {TABLE}"
        return db.execute(counts).fetchone()


def _pieces(state_dir: Path) -> Iterator[tuple[str, bytes]]:
    for path in sorted((state_dir / BASELINES).rglob("*")):
        name = path.relative_to(state_dir).as_posix()
        # An index describes the files on this disk, and is made anew.
        if path.is_file() and not (path.is_symlink() or path.name.startswith(("index", "tmp_"))):
            with suppress(FileNotFoundError), path.open("rb") as file:
                yield name, file.read(PIECE)
                while piece := file.read(PIECE):
                    yield name, piece


def is_backup(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM sqlite_master WHERE name = ?", TABLE))


def unpack(db: Database, state_dir: Path) -> None:
    """Adds the files that `state_dir` lacks, and leaves `db` a plain state."""
    if not is_backup(db):
        return
    rows = db.execute(f"SELECT path, piece FROM {TABLE} ORDER BY rowid")
    for name, pieces in groupby(rows, key=lambda row: row[0]):
        inside = PurePosixPath(name)
        if ".." in inside.parts or len(inside.parts) < 4 or not inside.is_relative_to(BASELINES):
            raise ValueError(f"it names the file {name}")
        repository, path = state_dir.joinpath(*inside.parts[:3]), state_dir / inside
        repository.mkdir(mode=0o700, parents=True, exist_ok=True)
        (repository / "refs").mkdir(exist_ok=True)  # empty, but git knows its folder by it
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with (draft := path.with_name("tmp_restored")).open("wb") as file:
                file.writelines(row[1] for row in pieces)
            draft.replace(path)
    db.execute(f"DROP TABLE {TABLE}")
    db.execute("VACUUM")
