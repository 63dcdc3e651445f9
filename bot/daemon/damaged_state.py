"""Watches the state for damage, which stops the bot, and tells the chats of it."""

import asyncio
import logging
import sqlite3
import time
from contextlib import suppress

from ...adapters.store import damage
from ...adapters.store.database import Database
from ...templates.words import say
from ..config.files import ConfigError
from ..config.load import Config, load_config
from ..config.secrets import Secrets
from ..paging.pager import send_alarm
from . import parts
from .active_chats import close_all

log = logging.getLogger(__name__)

LOOK_EVERY = 1
CHECK_EVERY = 3600
SHARE_OF_TIME = 0.01  # the most that checking may take
TELL_EVERY = 86400  # launchd starts the bot again every minute
TOLD = "damage.told"


class _Failures(logging.Handler):
    """Counts the exceptions that are logged, since damage can surface as any one of them."""

    count = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.count += bool(record.exc_info)


async def until_damaged(db: Database) -> damage.DamagedState:
    """Checks when the file has changed or something has failed, and once an hour."""
    logging.getLogger("threadwarden").addHandler(failures := _Failures())

    def signs() -> object:
        hour = time.monotonic() // CHECK_EVERY
        try:
            changed_at = db.path.stat().st_ctime_ns
            return changed_at, db.value("PRAGMA data_version"), failures.count, hour
        except (OSError, sqlite3.Error):
            return failures.count, hour

    def check() -> None:
        with suppress(OSError, sqlite3.Error), damage.opened(db.path, "mode=ro") as connection:
            damage.check(connection)

    checked = signs()
    while True:
        await asyncio.sleep(LOOK_EVERY)
        if (now := signs()) != checked:
            checked, began = now, time.monotonic()
            try:
                await asyncio.to_thread(check)
            except damage.DamagedState as found:
                return found
            await asyncio.sleep((time.monotonic() - began) / SHARE_OF_TIME)


async def tell_chats(config: Config) -> None:
    """Returns once each chat has the alarm, or has refused it for good."""
    told = config.state_dir / TOLD
    if told.exists() and time.time() - told.stat().st_mtime < TELL_EVERY:
        return
    with suppress(ConfigError):
        config = load_config(str(config.path))  # it may have been reloaded
    try:
        chats = parts.chats(config, Secrets(config.path))
    except ConfigError as error:
        log.error("%s", error)
        return
    try:
        words = say("problems.damaged_title"), say("problems.damaged_advice")
        await asyncio.gather(*(send_alarm(chat, *words) for chat in chats))
    finally:
        await close_all(chats)
    with suppress(OSError):
        told.touch()
