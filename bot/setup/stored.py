"""What `doctor` finds in the stored state."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from ...adapters.store.backups import copy_database
from ...adapters.store.lease import Lease
from ...adapters.store.reading import ReadOnlyState, read_state
from ...adapters.store.state import Store
from ..config.control_client import DATABASE
from ..config.files import ConfigError
from ..config.load import Config
from ..engine import skipped
from ..engine.clock import Clock
from ..engine.engine import Engine
from ..engine.state import explained
from .findings import Finding, found


def findings(config: Config) -> Iterator[Finding]:
    if not (database := config.state_dir / DATABASE).exists():
        return
    try:
        with explained(config):
            read_state(database, ReadOnlyState.check)
            left_out = _skipped(config, database)
    except ConfigError as error:
        yield Finding("fail", "state", str(error))
        return
    if threads := left_out.threads:
        folders = [folder for folder, _ in Counter(threads).most_common()]
        yield found("warn", "skipped", "skipped_threads", threads=len(threads), folders=folders)
    if left_out.folders:
        yield found("warn", "skipped", "skipped_folders", folders=left_out.folders)


def _skipped(config: Config, database: Path) -> skipped.Skipped:
    """From a copy, since opening the state may migrate it."""
    with tempfile.TemporaryDirectory() as folder:
        copy_database(database, copy := Path(folder, DATABASE))
        with closing((store := Store(copy)).db):
            return skipped.lately(Engine(store, config.policy, Clock(), Lease(Path(folder))))
