"""`backup` and `restore`."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from ...adapters.control_socket import DATABASE, Reply
from ...adapters.store import backups
from ...adapters.store.damage import DamagedState, opened
from ...adapters.store.database import NewerState
from ...adapters.store.lease import Lease, LeaseHeld
from ...adapters.store.state import Store
from ...templates.untrusted import safe
from ...templates.words import say
from ..config.files import ConfigError
from ..config.load import load_config
from ..engine.clock import Clock
from .output import show_reply
from .saving import draft_in

_UNREADABLE = (DamagedState, sqlite3.Error, ValueError)


def backup(path: Path, config: str | None, as_json: bool) -> int:
    state_dir = load_config(config).state_dir
    if not (state_dir / DATABASE).exists():
        return _tell("no_state", as_json, ok=False, state_dir=state_dir)
    try:
        if os.path.lexists(path):
            raise FileExistsError
        with draft_in(path.parent) as draft:
            threads, files = backups.write(state_dir / DATABASE, draft)
            tasks = _open_tasks(draft)
            path.touch(exist_ok=False)  # takes the name; not every disk can link
            draft.replace(path)
    except FileExistsError:
        return _tell("backup_exists", as_json, ok=False, path=path)
    except DamagedState as error:
        return _tell("backup_damaged", as_json, ok=False, state_dir=state_dir, error=str(error))
    except NewerState:
        raise ConfigError(say("problems.newer_state", state_dir=state_dir)) from None
    except (OSError, sqlite3.Error) as error:
        why = getattr(error, "strerror", None) or error
        return _tell("backup_failed", as_json, ok=False, path=path, error=why)
    note = say("setup.tasks_backed_up", tasks=tasks, folder=state_dir / "worktrees") * bool(tasks)
    facts = {"path": path, "threads": threads, "files": files, "tasks": tasks}
    return _tell("backed_up", as_json, note, ok=True, **facts)


def _open_tasks(database: Path) -> int:
    """Counts those with a worktree. Opening it as a `Store` would migrate the backup."""
    query = "SELECT count(*) FROM watches WHERE json_extract(checkpoint, '$.task.worktree') NOTNULL"
    with opened(database) as db:
        return db.execute(query).fetchone()[0]


def restore(path: Path, config: str | None, as_json: bool) -> int:
    state_dir = load_config(config).state_dir
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return _tell("no_file", as_json, ok=False, path=path)
    lease = Lease(state_dir)
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lease.acquire()
        with draft_in(state_dir) as draft:
            facts = _prepare(path, draft, state_dir)
            replaced = _set_aside(state_dir / DATABASE)
            draft.replace(state_dir / DATABASE)
    except LeaseHeld:
        return _tell("stop_first", as_json, ok=False, state_dir=state_dir)
    except NewerState:
        return _tell("newer_backup", as_json, ok=False, path=path)
    except _UNREADABLE as error:
        return _tell("not_a_backup", as_json, ok=False, path=path, error=str(error))
    except OSError as error:
        return _tell("cannot_write", as_json, ok=False, error=error)
    finally:
        lease.release()
    facts |= {"state_dir": state_dir, "replaced": replaced}
    return _tell("restored", as_json, say("setup.tasks_restored", **facts), ok=True, **facts)


def _prepare(path: Path, draft: Path, state_dir: Path) -> dict[str, object]:
    backups.copy_database(path, draft)
    with closing((store := Store(draft)).db):
        with store.db.transaction():
            merged = _merge(store, state_dir)
            backups.disarm(store, Clock().now())
            tasks = backups.hold_tasks(store)
            unapproved = [] if merged else backups.unapprove_nodes(store)
        backups.unpack(store.db, state_dir)
        threads = len(store.watches.all())
        return {"threads": threads, "merged": merged, "unapproved": unapproved, **tasks}


def _merge(store: Store, state_dir: Path) -> bool:
    """Merge in the present state from a copy, so that a broken or newer one is not touched."""
    with suppress(NewerState, *_UNREADABLE), draft_in(state_dir) as copy:
        backups.copy_database(state_dir / DATABASE, copy)
        with closing((later := Store(copy)).db):
            return not backups.is_backup(later.db) and backups.merge(store, later)
    return False


def _set_aside(database: Path) -> Path | None:
    kept = database.with_name(f"replaced-{time.time_ns()}.db")
    for suffix in ("", "-wal", "-shm"):  # a log that stayed would be applied to the new file
        with suppress(FileNotFoundError):
            os.rename(f"{database}{suffix}", f"{kept}{suffix}")
    return kept if kept.exists() else None


def _tell(name: str, as_json: bool, note: str = "", /, **facts: object) -> int:
    text = safe(f"{say(f'operating.{name}', **facts)}\n{note}".strip())
    reply = Reply(data=facts | {"message": text}, text=text, exit=0 if facts["ok"] else 1)
    return show_reply(reply, as_json)
