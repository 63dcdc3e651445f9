"""The JSON-RPC connection to a Codex app-server."""

import asyncio
import itertools
import json
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Container
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

from .. import AgentUnavailable
from .endpoint import Endpoint

Json = dict[str, Any]
log = logging.getLogger(__name__)

DEADLINE = 10

# The server has no read-only clients: any connection could write files or run commands.
ALLOWED_METHODS = frozenset(
    {
        "config/read",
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
        "thread/start",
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


SHAPE_ERRORS = (KeyError, TypeError, AttributeError, IndexError)  # from JSON of an unknown shape
CALL_ERRORS = (RpcError, AgentUnavailable, *SHAPE_ERRORS)


@dataclass(frozen=True)
class Limits:
    """Bounds for a server that is not trusted. We hang up on one that sends too much."""

    deadline: float
    strays: int  # messages in a row that answer no call
    frame: int  # bytes


@dataclass(frozen=True)
class Transport:
    send: Callable[[str], Awaitable[None]]
    receive: Callable[[], Awaitable[str | bytes | None]]  # gives None at the end
    is_closed: Callable[[], bool]


class Rpc:
    """Never replies to a server request by itself: even an error settles it for every client."""

    def __init__(
        self, transport: Transport, allowed: Container[str], limits: Limits | None
    ) -> None:
        self.version = ""
        self.ended = asyncio.Event()  # set once `listen` is over
        self._transport, self._allowed, self._limits = transport, allowed, limits
        self._strays = 0
        self._broken = False  # a send can fail before the transport knows that it is closed
        self._ids = itertools.count(1)
        self._calls: dict[int, asyncio.Future[Json | None]] = {}

    @property
    def closed(self) -> bool:
        return self._transport.is_closed() or self._broken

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
                if "method" in message:  # checked first: the server's request ids overlap with ours
                    on_event(message)
                elif isinstance(call_id := message.get("id"), int):
                    self._settle(call_id, message)
        finally:
            self.ended.set()
            for call_id in self._calls:
                self._settle(call_id, None)

    @asynccontextmanager
    async def listening(
        self, on_event: Callable[[Json], None] = lambda event: None
    ) -> AsyncIterator[Self]:
        """Run `listen` in the background, without which no call gets its reply."""
        task = asyncio.create_task(self.listen(on_event))
        try:
            yield self
        finally:
            task.cancel()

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
        if (frame := await self._transport.receive()) is None:
            return None
        self._strays += 1
        if self._limits and self._strays > self._limits.strays:
            return None
        with suppress(ValueError, RecursionError):
            if isinstance(message := json.loads(frame), dict):
                return message
        if not self._limits:
            log.warning("Codex sent a frame that is no JSON object; skipped")
        return {}

    def _settle(self, call_id: int, reply: Json | None) -> None:
        if (future := self._calls.get(call_id)) and not future.done():
            future.set_result(reply)

    async def _send(self, message: Json) -> None:
        try:
            await self._transport.send(json.dumps(message))
        except OSError as error:
            self._broken = True
            raise AgentUnavailable("the connection closed") from error


def deadline_of(limits: Limits | None) -> float:
    return limits.deadline if limits else DEADLINE


def _result(reply: Json) -> Json:
    if (error := reply.get("error")) is not None:
        raise RpcError(error.get("message") if isinstance(error, dict) else error)
    return reply.get("result") or {}


@asynccontextmanager
async def connect(
    endpoint: Endpoint,
    name: str = "threadwarden",
    allowed: Container[str] = ALLOWED_METHODS,
    limits: Limits | None = None,
) -> AsyncIterator[Rpc]:
    """Open a WebSocket to a running app-server, and shake hands."""
    import aiohttp  # late, since it would take a fifth of a command that connects nowhere

    from ...network import certificates

    async def receive() -> str | None:
        async for frame in socket:
            if frame.type is aiohttp.WSMsgType.TEXT:
                return frame.data
        return None

    # The default socket is a link with a long path; its target fits the kernel's limit.
    path = endpoint.socket
    connector = aiohttp.UnixConnector(str(path.resolve())) if path else None
    headers = {"Authorization": f"Bearer {endpoint.token}"} if endpoint.token else {}
    async with aiohttp.ClientSession(connector=connector, headers=headers) as http:
        try:
            async with asyncio.timeout(deadline_of(limits)):
                socket = await http.ws_connect(
                    "ws://localhost/" if path else endpoint.url,
                    max_msg_size=limits.frame if limits else 0,
                    heartbeat=30,
                    ssl=certificates() if endpoint.url.startswith("wss") else True,
                    timeout=aiohttp.ClientWSTimeout(ws_close=1),  # pyright: ignore[reportCallIssue]
                )
                transport = Transport(socket.send_str, receive, lambda: socket.closed)
                rpc = Rpc(transport, allowed, limits)
                await rpc.handshake(name)
        except (OSError, aiohttp.ClientError, RpcError) as error:
            refused = isinstance(error, aiohttp.WSServerHandshakeError) and error.status == 401
            raise (TokenRefused if refused else AgentUnavailable)(type(error).__name__) from None
        async with socket:
            yield rpc
