"""Limits the size of the service's log, to which launchd would append for ever."""

import fcntl
import os
import stat
import sys
from contextlib import suppress

NAME = "service.log"
LARGEST = 5 * 2**20
_STDERR = 2


def keep_short() -> None:
    """Moves the end of a long log to `service.log.1`. The file stays, since we hold it open."""
    with suppress(OSError):
        file = os.fstat(_STDERR)
        if not stat.S_ISREG(file.st_mode) or file.st_size <= LARGEST:
            return
        if os.path.basename(path := _path_of(_STDERR)) != NAME:
            return
        with open(path, "rb") as log:
            log.seek(-LARGEST, os.SEEK_END)
            end = log.read()
        os.ftruncate(_STDERR, 0)  # first, so that it works on a full disk
        with open(f"{path}.1", "wb") as older:
            older.write(end)


def _path_of(descriptor: int) -> str:
    if sys.platform == "darwin":
        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).split(b"\0")[0])
    return os.readlink(f"/proc/self/fd/{descriptor}")
