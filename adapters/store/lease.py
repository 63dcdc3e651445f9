"""A lock file gives a state folder one owner. The kernel frees the lock when its holder dies."""

import json
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


class LeaseHeld(Exception):
    def __init__(self, holder: dict[str, object]) -> None:
        super().__init__(holder)
        self.holder = holder


class Lease:
    def __init__(self, state_dir: Path) -> None:
        self._path, self._holder = state_dir / "lease.lock", state_dir / "lease.json"
        self._lock = FileLock(self._path, mode=0o600, thread_local=False)
        self._inode: int | None = None

    def acquire(self) -> None:
        try:
            self._lock.acquire(timeout=0.5)
        except Timeout:
            holder = {}
            with suppress(OSError, ValueError):
                holder = json.loads(self._holder.read_text())
            raise LeaseHeld(holder) from None
        self._inode = self._path.stat().st_ino
        holder = {"pid": os.getpid(), "machine": socket.gethostname(), "since": time.time()}
        self._holder.write_text(json.dumps(holder))

    def held(self) -> bool:
        """Turns false if the lock file is removed or replaced, as another process could take it."""
        try:
            return self._path.stat().st_ino == self._inode
        except OSError:
            return False

    def release(self) -> None:
        self._inode = None
        self._lock.release()
