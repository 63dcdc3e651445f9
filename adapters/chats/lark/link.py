"""One life of Lark's long connection: pings, events and their acknowledgements."""

import asyncio
import base64
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

import aiohttp

from ...problems import Problem
from .. import NotSent
from . import frames
from .api import Api, Json, as_json
from .frames import Frame

log = logging.getLogger(__name__)

HEARTBEAT = 20  # Lark's own pings are minutes apart, too far to notice a dead link by

# Takes an event's JSON, and returns once it is stored. The result goes back with the answer.
Handle = Callable[[bytes], Json | None]


class Link:
    def __init__(self, api: Api, handle: Handle) -> None:
        self._api, self._handle = api, handle
        self._joiner = frames.Joiner()
        self._ping_every = 120.0

    async def hold(self, on_open: Callable[[], None]) -> None:
        """Returns when the link ends. Raises `NotSent` if it cannot be opened."""
        endpoint = await self._api.endpoint()
        self._configure(endpoint.get("ClientConfig"))
        socket, service = await self._open(endpoint["URL"])
        pinging = asyncio.create_task(self._ping(socket, service))
        try:
            on_open()
            with suppress(aiohttp.ClientError, OSError):
                async for message in socket:
                    is_frame = message.type is aiohttp.WSMsgType.BINARY
                    if is_frame and (answer := self._take(message.data)):
                        await socket.send_bytes(answer)
        finally:
            pinging.cancel()
            await socket.close()

    async def _open(self, url: str) -> tuple[aiohttp.ClientWebSocketResponse, int]:
        timeout = aiohttp.ClientWSTimeout(ws_close=2)  # pyright: ignore[reportCallIssue]
        try:
            service = int(parse_qs(urlsplit(url).query)["service_id"][0])
            socket = await self._api.http.ws_connect(url, heartbeat=HEARTBEAT, timeout=timeout)
        except aiohttp.WSServerHandshakeError as error:
            said = error.headers or {}
            code = said.get("Handshake-Autherrcode") or said.get("Handshake-Status")
            raise NotSent(Problem("lark_link", f"code {code or error.status}")) from None
        except (aiohttp.ClientError, OSError, KeyError, ValueError) as error:
            raise NotSent(Problem("lark_link", type(error).__name__)) from None
        return socket, service

    def _configure(self, settings: object) -> None:
        """Its pauses between reconnections are ignored: they would lose minutes of presses."""
        match settings:
            case {"PingInterval": int(seconds)} if seconds > 0:
                self._ping_every = seconds

    async def _ping(self, socket: aiohttp.ClientWebSocketResponse, service: int) -> None:
        with suppress(aiohttp.ClientError, OSError):
            while True:
                await socket.send_bytes(frames.ping(service))
                await asyncio.sleep(self._ping_every)

    def _take(self, data: bytes) -> bytes | None:
        try:
            frame = Frame(data)
            kind = frame.method, frame.headers.get("type")
            if kind == (frames.CONTROL, "pong") and frame.payload:
                self._configure(json.loads(frame.payload))
            event = self._joiner.whole(frame) if kind == (frames.DATA, "event") else None
        except ValueError:
            log.warning("lark: skipped a frame that could not be read")
            return None
        return None if event is None else self._answer(frame, event)

    def _answer(self, frame: Frame, event: bytes) -> bytes:
        started = time.monotonic()
        answer: Json = {"code": 200}
        try:
            if result := self._handle(event):
                answer["data"] = base64.b64encode(json.dumps(result).encode()).decode()
        except Exception as error:
            log.error("lark: could not store a command (%r); Lark is told that it failed", error)
            answer = {"code": 500}
        return frame.answer(as_json(answer).encode(), int(1000 * (time.monotonic() - started)))
