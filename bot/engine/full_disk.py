"""What the bot does when its state cannot be written: it waits, and says so in few words."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable

from ...templates.words import say

log = logging.getLogger(__name__)

RETRY = 0.25
TELL_EVERY = 60
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)


def is_the_cause(error: BaseException | None) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_the_cause, error.exceptions))
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _NO_ROOM


async def until_stored(record: Callable[[], None]) -> None:
    """Retries recording the result of a call. If that were dropped, it would count as unknown."""
    while True:
        try:
            return record()
        except sqlite3.Error as error:
            if not is_the_cause(error):
                raise
            log.exception("Could not record a result; trying again")
            await asyncio.sleep(RETRY)


class OneLineAMinute(logging.Filter):
    """Shortens the log of a full disk, which every part's tracebacks would fill further."""

    _told_at = -float(TELL_EVERY)

    def filter(self, record: logging.LogRecord) -> bool:
        if not (record.exc_info and is_the_cause(record.exc_info[1])):
            return True
        if time.monotonic() - self._told_at < TELL_EVERY:
            return False
        self._told_at = time.monotonic()
        record.msg, record.args, record.exc_info = say("full_disk.log"), (), None
        return True
