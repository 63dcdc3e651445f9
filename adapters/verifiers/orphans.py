"""Kills the processes that left a check's group. It also runs as a script if the bot has died."""

import os
import signal
import sys
from collections.abc import Collection
from contextlib import suppress

import psutil

MARK = "THREADWARDEN_CHECK"  # in the environment, which even a daemon inherits


def kill_orphans(session: int, mark: str, older: Collection[int] = ()) -> None:
    """`older` processes ran before the check did, so their environments need no reading."""
    seen = {os.getpid(), *older}
    # Look again each time, since one may have started another meanwhile.
    while found := {pid for pid in set(psutil.pids()) - seen if _belongs(pid, session, mark)}:
        seen |= found
        for pid in found:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def _belongs(pid: int, session: int, mark: str) -> bool:
    try:
        return os.getsid(pid) == session or psutil.Process(pid).environ().get(MARK) == mark
    except (OSError, psutil.Error):
        return False


if __name__ == "__main__":
    kill_orphans(int(sys.argv[1]), os.environ[MARK])
