"""The command line's side of the control socket. Every command loads it, so it imports little.

A sandboxed agent can reach the socket and read the state folder, but cannot write there. So a
caller puts its command in a file in that folder, and sends only the file's name.
"""

import json
import os
import socket
from pathlib import Path
from typing import Any, TypedDict

SOCKET = "control.sock"
REQUESTS = "requests"
DATABASE = "state.db"
DEADLINE = 60


class Reply(TypedDict):
    data: dict[str, Any]  # what `--json` prints
    text: str
    exit: int


def ask_daemon(state_dir: Path, arguments: list[str]) -> Reply | None:
    """Return the daemon's reply, or None if none runs. Raise `OSError` if it cannot be asked."""
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(DEADLINE)
        target = os.path.realpath(state_dir / SOCKET)
        if not os.path.exists(target):
            return None
        try:
            link.connect(target)
        except ConnectionRefusedError:
            return None
        request = state_dir / REQUESTS / os.urandom(16).hex()
        request.write_text(json.dumps(arguments))
        try:
            link.sendall(f"{request.name}\n".encode())
            with link.makefile("rb") as stream:
                reply = stream.readline()
        finally:
            request.unlink(missing_ok=True)
    if not reply.endswith(b"\n"):
        raise ConnectionResetError("the daemon stopped before it replied")
    return json.loads(reply)


def daemon_runs(state_dir: Path) -> bool | None:
    """Return whether a daemon answers, or None if it cannot be asked."""
    try:
        return ask_daemon(state_dir, ["help"]) is not None
    except OSError:
        return None
