"""Kills the processes that left a check's group. It also runs as a script if the bot has died."""

import os
import signal
import sys
from contextlib import suppress

import psutil

MARK = "THREADWARDEN_CHECK"  # in the environment, which even a daemon inherits


def kill_orphans(session: int, mark: str) -> None:
    seen = {os.getpid()}
    # Look again each time, since one may have started another meanwhile.
    while found := {pid for pid in psutil.pids() if _belongs(pid, session, mark)} - seen:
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
