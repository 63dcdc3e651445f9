"""JSON-RPC with a Codex app-server."""

import asyncio
import itertools
import json
import logging
import re
from collections.abc import Callable, Container
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from .. import AgentUnavailable
from .endpoint import Endpoint

Json = dict[str, Any]
log = logging.getLogger(__name__)

DEADLINE = 10

# The server has no read-only clients: any connection could write files or run commands.
ALLOWED_METHODS = frozenset(
    {
        "review/start",
        "skills/list",
        "thread/backgroundTerminals/clean",
        "thread/backgroundTerminals/list",
        "thread/goal/get",
        "thread/goal/set",
        "thread/list",
        "thread/loaded/list",
        "thread/read",
        "thread/resume",
        "thread/turns/list",
        "thread/unsubscribe",
        "turn/interrupt",
        "turn/start",
        "turn/steer",
    }
)


class RpcError(Exception):
    """The server refused. All its errors share one code, so only the message tells them apart."""

    def says(self, *phrases: str) -> bool:
        return any(phrase in str(self) for phrase in phrases)


class TokenRefused(AgentUnavailable):
    pass


@dataclass(frozen=True)
class Limits:
    """For a server that may be anything. One that sends too much is hung up on."""

    deadline: float
    strays: int  # messages in a row that answer no call
    frame: int  # bytes


class Wire(Protocol):
    @property
    def closed(self) -> bool: ...

    async def send(self, text: str) -> None: ...

    async def receive(self) -> str | bytes | None:
        """The next message, or None at the end."""


class Rpc:
    """Server requests are only passed on: any reply, even an error, settles them for everyone."""

    def __init__(self, wire: Wire, allowed: Container[str], limits: Limits | None = None) -> None:
        self.version = ""
        self.ended = asyncio.Event()  # set once `listen` is over
        self._wire, self._allowed, self._limits = wire, allowed, limits
        self._strays = 0
        self._broken = False  # a send can fail before the wire knows that it is closed
        self._ids = itertools.count(1)
        self._calls: dict[int, asyncio.Future[Json | None]] = {}

    @property
    def closed(self) -> bool:
        return self._wire.closed or self._broken

    async def call(self, method: str, /, **params: Any) -> Json:
        if method not in self._allowed:
            raise ValueError(f"{method} is not on the allow-list")
        call_id = next(self._ids)
        future = self._calls[call_id] = asyncio.get_running_loop().create_future()
        deadline, self._strays = deadline_of(self._limits), 0
        try:
            async with asyncio.timeout(deadline):
                await self._send({"id": call_id, "method": method, "params": params})
                reply = await future
        except TimeoutError:
            raise AgentUnavailable(f"no reply to {method} in {deadline} s") from None
        finally:
            del self._calls[call_id]
        if reply is None:
            raise AgentUnavailable("the connection closed")
        return _result(reply)

    async def answer(self, request_id: int | str, result: Json) -> None:
        await self._send({"id": request_id, "result": result})

    async def listen(self, on_event: Callable[[Json], None]) -> None:
        """Pass on notifications and server requests, in order, until the connection closes."""
        try:
            while (message := await self._receive()) is not None:
                if "method" in message:  # first: the server's request ids overlap with ours
                    on_event(message)
                elif isinstance(call_id := message.get("id"), int):
                    self._settle(call_id, message)
        finally:
            self.ended.set()
            for call_id in self._calls:
                self._settle(call_id, None)

    async def handshake(self, name: str) -> None:
        params = {
            "clientInfo": {"name": name, "version": "1"},
            "capabilities": {"experimentalApi": True},
        }
        await self._send({"id": 0, "method": "initialize", "params": params})
        while (reply := await self._receive()) is not None:
            if reply.get("id") == 0 and "method" not in reply:
                version = re.search(r"/(\d[\w.-]*)", str(_result(reply).get("userAgent")))
                self.version = version[1] if version else ""
                return await self._send({"method": "initialized"})
        raise AgentUnavailable("the connection closed during the handshake")

    async def _receive(self) -> Json | None:
        if (frame := await self._wire.receive()) is None:
            return None
        message = _decode(frame)
        if self._limits:
            self._strays += 1
            if self._strays > self._limits.strays:
                return None
        elif message is None:
            log.warning("Codex sent a frame that is no JSON object; skipped")
        return message or {}

    def _settle(self, call_id: int, reply: Json | None) -> None:
        if (future := self._calls.get(call_id)) and not future.done():
            future.set_result(reply)

    async def _send(self, message: Json) -> None:
        try:
            await self._wire.send(json.dumps(message))
        except OSError as error:
            self._broken = True
            raise AgentUnavailable("the connection closed") from error


def deadline_of(limits: Limits | None) -> float:
    return limits.deadline if limits else DEADLINE


def _decode(frame: str | bytes) -> Json | None:
    try:
        message = json.loads(frame)
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) else None


def _result(reply: Json) -> Json:
    if (error := reply.get("error")) is not None:
        raise RpcError(error.get("message") if isinstance(error, dict) else error)
    return reply.get("result") or {}


def connect(
    endpoint: Endpoint,
    name: str = "threadwarden",
    allowed: Container[str] = ALLOWED_METHODS,
    limits: Limits | None = None,
) -> AbstractAsyncContextManager[Rpc]:
    from .websocket import over_websocket  # aiohttp is a fifth of a command that connects nowhere

    return over_websocket(endpoint, name, allowed, limits)
