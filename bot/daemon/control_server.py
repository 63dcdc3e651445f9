"""The daemon's side of the control socket. `adapters/control_socket.py` has the caller's."""

import asyncio
import json
import re
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from ...adapters.chats.terminal import plain
from ...adapters.control_socket import REQUESTS, SOCKET
from ...adapters.local_socket import listening
from ...supervisor.model.enums import ErrorCode, Refusal
from ..commands import dispatch, grammar
from ..commands.context import Bot, Reply

# A request is a list of words. If the first names a route, that gets the others and the caller's
# stream, on which it can see a hang-up. Any other request is a verb.
Route = Callable[[list[str], asyncio.StreamReader], Awaitable[Reply]]
Routes = Mapping[str, Route]

LARGEST_REQUEST, MOST_WORDS = 8_000_000, 10_000
_REQUEST_NAME = re.compile(rb"[0-9a-f]{32}\n")


@asynccontextmanager
async def serving(bot: Bot, state_dir: Path, routes: Routes) -> AsyncIterator[None]:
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
            words = _take(requests / name.decode().strip())
            writer.write(b" ")  # so that the listener lets this caller wait
            reply = await answer(bot, words, routes, reader)
            line = bytearray()
            for piece in _in_pieces(reply):
                line += piece.encode()
            line += b"\n"
            writer.write(line)
            await writer.drain()

    async with listening(state_dir / SOCKET, serve):
        yield


def _in_pieces(value: object) -> Iterator[str]:
    """JSON, a list's item at a time. For a whole reply, `dumps` takes five times its size."""
    if isinstance(value, list) and value:
        for number, item in enumerate(value):
            yield f"{', ' if number else '['}{json.dumps(item)}"
        yield "]"
    elif isinstance(value, dict) and value and all(isinstance(key, str) for key in value):
        for number, (key, item) in enumerate(value.items()):
            yield f"{', ' if number else '{'}{json.dumps(key)}: "
            yield from _in_pieces(item)
        yield "}"
    else:
        yield json.dumps(value)


def _take(request: Path) -> list[str] | None:
    """Returns None for what is too large, or is no list of words."""
    with request.open("rb") as file:
        data = file.read(LARGEST_REQUEST + 1)
    request.unlink()
    with suppress(ValueError, RecursionError):
        words = json.loads(data) if len(data) <= LARGEST_REQUEST else None
        if isinstance(words, list) and len(words) <= MOST_WORDS:
            return words if all(isinstance(word, str) for word in words) else None
    return None


async def answer(
    bot: Bot, words: list[str] | None, routes: Routes, stream: asyncio.StreamReader
) -> dict[str, object]:
    origin = bot.local_origin("cli")
    try:
        if not words:
            limits = {"size": LARGEST_REQUEST, "most": MOST_WORDS}
            raise Refusal(ErrorCode.INVALID_ARGUMENT, "bad_request", **limits)
        if route := routes.get(words[0]):
            reply = await route(words[1:], stream)
        else:
            command = grammar.parse([grammar.Word(word) for word in words], local=True)
            reply = await dispatch.execute(bot, command, origin)
    except Refusal as refusal:
        reply = dispatch.refusal_reply(refusal, origin)
    text = plain(reply.card) if reply.card else ""
    return {"data": reply.data, "text": text, "exit": reply.exit_code}


def refusing(why: str) -> Route:
    def refuse(*_: object) -> Awaitable[Reply]:
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, why)

    return refuse
