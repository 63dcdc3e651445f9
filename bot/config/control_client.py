"""The command line's side of the control socket. Kept light: it is on every command's start.

A sandboxed agent can reach the socket and read the state folder, but cannot write there. So a
caller puts its command in a file in that folder, and sends only the file's name.
"""

import json
import os
import socket
from pathlib import Path

SOCKET = "control.sock"
REQUESTS = "requests"
DATABASE = "state.db"
DEADLINE = 60


def ask_daemon(state_dir: Path, arguments: list[str]) -> dict | None:
    """The daemon's reply, or None when none runs. Raises `OSError` if it cannot be asked."""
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


def stored_status(state_dir: Path, checked: bool = False) -> dict:
    """What `status` says while nothing runs, without loading the rules."""
    from ...adapters.store import damage
    from ..commands.thread_list import left_out

    with damage.opened(state_dir / DATABASE) as db:
        if checked:
            damage.check(db)
        rows = db.execute("SELECT status FROM watches WHERE status IS NOT NULL").fetchall()
        keys = "'desk', 'stopped_text', 'left_out_text'"
        meta = dict(db.execute(f"SELECT key, value FROM meta WHERE key IN ({keys})"))
    threads = [json.loads(status) for (status,) in rows]
    here = json.loads(meta.get("desk", "{}")).get("here", False)
    data = {"connected": False, "threads": threads, "running": False, "here": here}
    ended = left_out(threads)
    lines = [json.loads(meta["stopped_text"])]
    lines += [thread["line"] for thread in threads if thread["handle"] not in ended]
    lines += [json.loads(meta["left_out_text"]).format(len(ended))] if ended else []
    data |= {"hosts": [], "sources": [], "channels": [], "fleetProblems": []}
    return {"data": data, "text": "\n".join(lines), "exit": 0}
