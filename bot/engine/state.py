"""Makes the state folder, opens its store, and explains what goes wrong with either."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ...adapters.control_socket import DATABASE
from ...adapters.store.backups import is_backup
from ...adapters.store.damage import DamagedState
from ...adapters.store.database import NewerState
from ...adapters.store.lease import Lease
from ...adapters.store.state import Store
from ...templates.words import say
from ..config.files import ConfigError, stamp_path
from ..config.load import Config
from .clock import Clock
from .engine import Engine


class Damaged(ConfigError):
    """The state is damaged. The message says how to restore it."""


def make_state_dir(config: Config) -> None:
    try:
        config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            say("problems.bad_state", state_dir=config.state_dir, error=error.strerror)
        ) from None


@contextmanager
def explained(config: Config) -> Iterator[None]:
    """Turns a failure of the state into an error that names its cause and fix."""
    facts = {"state_dir": config.state_dir}
    try:
        yield
    except DamagedState as error:
        raise Damaged(say("problems.damaged_state", error=error, **facts)) from None
    except NewerState:
        raise ConfigError(say("problems.newer_state", **facts)) from None
    except (OSError, sqlite3.Error) as error:
        raise ConfigError(say("problems.bad_state", error=error, **facts)) from None


def open_store(config: Config) -> Store:
    return open_engine(config, Clock(), Lease(config.state_dir)).store


def open_engine(config: Config, clock: Clock, lease: Lease) -> Engine:
    make_state_dir(config)
    with explained(config), ExitStack() as unless_opened:
        store = Store(config.state_dir / DATABASE)
        unless_opened.callback(store.db.close)
        if is_backup(store.db):
            raise ConfigError(
                say("operating.unrestored", state_dir=config.state_dir, file=DATABASE)
            )
        engine = Engine(store, config.policy, clock, lease)  # finds a damaged watch before we write
        with store.db.transaction():  # for a `status` that loads no template
            store.db.set("stopped_text", say("replies.status_head", running=False))
            store.db.set("left_out_text", say("replies.left_out", number="{}"))
        stamp_path(config.state_dir).write_text(config.text, encoding="utf-8")
        unless_opened.pop_all()
    return engine
