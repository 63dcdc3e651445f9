"""A Unix socket in the state folder, however long that folder's path is."""

import asyncio
import os
import socket
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from .listener import Listener

LONGEST_SOCKET_PATH = 100

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


@asynccontextmanager
async def listening(link: Path, serve: Serve) -> AsyncIterator[None]:
    """`serve` must write something to a caller that is to wait, or a crowd may push it out."""
    link.unlink(missing_ok=True)
    with ExitStack() as stack:
        path = Path(os.path.realpath(link))
        if len(os.fsencode(path)) > LONGEST_SOCKET_PATH:
            folder = tempfile.TemporaryDirectory(prefix="threadwarden-", dir="/tmp")
            path = Path(stack.enter_context(folder), link.name)
            link.symlink_to(path)
        stack.callback(link.unlink, missing_ok=True)
        listener = Listener(socket.socket(socket.AF_UNIX), spares_answered=True)
        stack.enter_context(listener).bind(str(path))
        server = await asyncio.start_unix_server(serve, sock=listener, backlog=1024)
        stack.callback(server.close)
        path.chmod(0o600)
        yield
