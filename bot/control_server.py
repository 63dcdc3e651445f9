"""The daemon's side of the control socket. `control_client` says how a caller proves itself."""

import asyncio
import json
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from .commands.context import Bot
from .commands.local import answer_local
from .control_client import REQUESTS, SOCKET

LONGEST_SOCKET_PATH = 100
_REQUEST_NAME = re.compile(rb"[0-9a-f]{32}\n")


@asynccontextmanager
async def serving(bot: Bot, state_dir: Path) -> AsyncIterator[None]:
    requests, link = state_dir / REQUESTS, state_dir / SOCKET
    shutil.rmtree(requests, ignore_errors=True)  # one left by a crashed caller could be replayed
    requests.mkdir(mode=0o700)
    link.unlink(missing_ok=True)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError), ExitStack() as stack:
            stack.callback(writer.close)
            name = await asyncio.wait_for(reader.readline(), 5)
            if not _REQUEST_NAME.fullmatch(name):
                return
            request = requests / name.decode().strip()
            arguments = json.loads(request.read_text())
            request.unlink()
            writer.write(json.dumps(await answer_local(bot, arguments)).encode() + b"\n")
            await writer.drain()

    with ExitStack() as stack:
        path = Path(os.path.realpath(link))
        if len(os.fsencode(path)) > LONGEST_SOCKET_PATH:
            folder = tempfile.TemporaryDirectory(prefix="threadwarden-", dir="/tmp")
            path = Path(stack.enter_context(folder), SOCKET)
            link.symlink_to(path)
        stack.callback(link.unlink, missing_ok=True)
        server = await asyncio.start_unix_server(serve, path)
        stack.callback(server.close)
        path.chmod(0o600)
        yield
