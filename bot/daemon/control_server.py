"""The daemon's side of the control socket. `control_client` says how a caller proves itself."""

import asyncio
import json
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from ...adapters.local_socket import listening
from ..commands.context import Bot
from ..commands.local import answer_local
from ..config.control_client import REQUESTS, SOCKET
from ..frontends.peers.entry import Door

_REQUEST_NAME = re.compile(rb"[0-9a-f]{32}\n")


@asynccontextmanager
async def serving(bot: Bot, state_dir: Path, door: Door) -> AsyncIterator[None]:
    requests = state_dir / REQUESTS
    shutil.rmtree(requests, ignore_errors=True)  # one left by a crashed caller could be replayed
    requests.mkdir(mode=0o700)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError), ExitStack() as stack:
            stack.callback(writer.close)
            async with asyncio.timeout(5):
                name = await reader.readline()
            if not _REQUEST_NAME.fullmatch(name):
                return
            request = requests / name.decode().strip()
            arguments = json.loads(request.read_text())
            request.unlink()
            if isinstance(arguments, dict):  # another agent's, through `threadwarden mcp`
                reply = await door.answer(arguments, reader)
            else:
                reply = await answer_local(bot, arguments)
            writer.write(json.dumps(reply).encode() + b"\n")
            await writer.drain()

    async with listening(state_dir / SOCKET, serve):
        yield
