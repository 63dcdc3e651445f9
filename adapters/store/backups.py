"""Writes and restores backups. Each is the database, plus a table for the files beside it."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path, PurePosixPath

from ...supervisor.model.enums import Action, Delivery
from ...supervisor.model.step import Event
from ...supervisor.model.task import Obstacle, TaskPhase, TaskProblem
from ...supervisor.model.watch import Watch
from . import damage, watches
from .database import Database
from .fleet import NodeRecord
from .reading import ReadOnlyState, read_state
from .state import Store

TABLE = "backup_files"
BASELINES = PurePosixPath("verifier/shadows")  # the verifier's git repositories
PIECE = 8 * 2**20
RESTORED_AT = "restored_at"
UNSURE_UNTIL = "unsure_until"  # by link, once that has caught up after the restore
_ORIGIN = "first_installation"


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
    for path in _all_below(state_dir / BASELINES):
        name = path.relative_to(state_dir).as_posix()
        # An index describes the files on this disk, and is made anew.
        if path.is_file() and not (path.is_symlink() or path.name.startswith(("index", "tmp_"))):
            with suppress(FileNotFoundError), path.open("rb") as file:
                yield name, file.read(PIECE)
                while piece := file.read(PIECE):
                    yield name, piece


def _all_below(folder: Path) -> Iterator[Path]:
    """Looks again at the end, since pruning may have moved objects to a new pack meanwhile."""
    seen = set[Path]()
    while fresh := set(folder.rglob("*")) - seen:
        seen |= fresh
        yield from sorted(fresh)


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


# ---- making a restored state safe: it does not know what was sent, spent or revoked since ----


def disarm(store: Store, now: float) -> None:
    """Ends every grant, and drops what would otherwise be done a second time."""
    db = store.db
    db.set(_ORIGIN, origin(store))
    db.set(RESTORED_AT, now)
    db.forget(UNSURE_UNTIL)
    # A message's key is this id and a row's number, and a chat may have seen those numbers since.
    db.set("installation", secrets.token_hex(8))
    db.forget("metrics_token_hash")
    db.execute("UPDATE inbox SET message = NULL")
    db.execute("DELETE FROM buttons WHERE json_extract(command, '$.renew')")
    # Under its new key, a post that was under way could not be found, and Lark would take it anew.
    db.execute(
        "UPDATE outbox SET repeat = 1, state = 'queued', batch = NULL, sent_at = NULL"
        " WHERE state IN ('queued', 'sending')"
    )
    for watch in store.watches.all():
        if watch.remote is None:
            _disarm_watch(store, watch, now)
            _save(store, watch)


def _save(store: Store, watch: Watch) -> None:
    store.db.execute(
        "UPDATE watches SET checkpoint = ? WHERE host = ? AND thread_id = ?",
        (watches.dump(watch).decode(), watch.host, watch.thread_id),
    )


def _disarm_watch(store: Store, watch: Watch, now: float) -> None:
    watch.grant.since = 0
    watch.holds = [hold for hold in watch.holds if hold.action is not Action.STEER]
    for write in watch.writes:
        if write.in_flight and write.action is Action.ABORT:  # the next hook would carry it
            write.delivery, write.why = Delivery.UNKNOWN, "gap"
            facts = {name: getattr(write, name) for name in ("id", "action", "delivery", "why")}
            store.journal.add(now, watch.handle, Event.DELIVERY, facts)


def hold_tasks(store: Store) -> dict[str, list[str]]:
    """Leaves to a person each start and promotion, since it may have happened after the backup."""
    ids: dict[str, list[str]] = {"held": [], "unpromoted": [], "no_worktree": []}
    for watch in store.watches.all():
        if watch.remote or (task := watch.task) is None or task.closed:
            continue
        if task.phase is TaskPhase.PROMOTING:
            task.phase = TaskPhase.STARTED
            ids["unpromoted"].append(task.id)
        elif (task.phase is not TaskPhase.STARTED or watch.turn is None) and not task.problem:
            task.phase = TaskPhase.WAITING
            task.problem = TaskProblem(secrets.token_hex(8), Obstacle.RESTORED)
            ids["held"].append(task.id)
        if task.worktree and not Path(task.worktree).is_dir():
            ids["no_worktree"].append(task.id)
        _save(store, watch)
    return ids


def origin(store: Store) -> str:
    """Names the installation, and unlike its id outlasts a restore."""
    return store.db.get(_ORIGIN) or store.installation


def merge(store: Store, later: Store) -> bool:
    """Copies used keys, handles and nodes from the replaced state, if both have one origin."""
    if origin(store) != origin(later):
        return False
    db = store.db
    for table in ("receipts", "orders"):
        for row in later.db.execute(f"SELECT * FROM {table}"):
            db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(row))})", row)
    for row in later.db.execute("SELECT channel, event, at FROM inbox"):
        db.execute("INSERT OR IGNORE INTO inbox (channel, event, at) VALUES (?, ?, ?)", row)
    for counter in ("last_handle", "last_task"):
        db.set(counter, max(each.db.get(counter) or 0 for each in (store, later)))
    for node in later.roster.all():
        # The threads come from the backup, so the position in the node's log must too.
        old = store.roster.get(node.id) or NodeRecord(node.id, node.salt)
        store.roster.save(replace(node, epoch=old.epoch, applied=old.applied, mark=old.mark))
    return True


def unapprove_nodes(store: Store) -> list[str]:
    """Withdraws every approval, since any node may have been revoked after the backup."""
    approved = [node for node in store.roster.all() if node.approved]
    for node in approved:
        store.roster.save(replace(node, asks=[], approved=[]))
    return [node.id for node in approved]
