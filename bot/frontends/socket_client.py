"""How the TUI and the MCP server ask the daemon. A call that is cancelled hangs up."""

import asyncio
import json
import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from ...adapters.control_socket import REQUESTS, SOCKET

LONGEST_REPLY = 2**28


async def ask(
    state_dir: Path, words: list[str], on_asked: Callable[[], object] = lambda: None
) -> dict[str, Any] | None:
    """Returns the reply's data, or None if no daemon runs. See `adapters/control_socket.py`."""
    try:
        target = os.path.realpath(state_dir / SOCKET)
        os.stat(target)  # a missing socket's path may also be too long to connect to
        reader, writer = await asyncio.open_unix_connection(target, limit=LONGEST_REPLY)
    except (FileNotFoundError, ConnectionRefusedError):
        return None
    request = state_dir / REQUESTS / os.urandom(16).hex()
    with closing(writer):
        request.write_text(json.dumps(words))
        try:
            on_asked()
            writer.write(f"{request.name}\n".encode())
            return json.loads(await reader.readline())["data"]
        finally:
            request.unlink(missing_ok=True)
