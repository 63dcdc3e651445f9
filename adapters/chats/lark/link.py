"""Lark's long connection: protobuf frames that carry pings, events and acknowledgements."""

import asyncio
import base64
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, urlsplit

import aiohttp
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from .. import Json, NotSent
from .api import Api, as_json, link_problem

log = logging.getLogger(__name__)

HEARTBEAT = 20  # Lark's own pings are minutes apart, too far to notice a dead link by
CONTROL, DATA = 0, 1
MOST_PARTS = 1000
MOST_UNFINISHED = 20

# Takes an event's JSON, and returns once it is stored. The result goes back with the answer.
Handle = Callable[[bytes], Json | None]
_Field = descriptor_pb2.FieldDescriptorProto


def _frame_class() -> Any:
    """Declares only the fields that we use. Protobuf keeps the rest, and an answer returns them."""
    file = descriptor_pb2.FileDescriptorProto(name="lark.proto", syntax="proto2")
    header, frame = file.message_type.add(name="Header"), file.message_type.add(name="Frame")
    for owner, number, name, kind in (
        (header, 1, "key", _Field.TYPE_STRING),
        (header, 2, "value", _Field.TYPE_STRING),
        (frame, 1, "seq_id", _Field.TYPE_UINT64),
        (frame, 2, "log_id", _Field.TYPE_UINT64),
        (frame, 3, "service", _Field.TYPE_INT32),
        (frame, 4, "method", _Field.TYPE_INT32),
        (frame, 8, "payload", _Field.TYPE_BYTES),
    ):
        owner.field.add(name=name, number=number, type=kind, label=_Field.LABEL_OPTIONAL)
    headers = frame.field.add(name="headers", number=5, type_name="Header")
    headers.type, headers.label = _Field.TYPE_MESSAGE, _Field.LABEL_REPEATED
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Frame"))


Frame = _frame_class()


class Link:
    def __init__(self, api: Api, handle: Handle) -> None:
        self._api, self._handle = api, handle
        self._unfinished: dict[tuple[str, int], dict[int, bytes]] = {}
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
            socket = await self._api.session.ws_connect(url, heartbeat=HEARTBEAT, timeout=timeout)
        except aiohttp.WSServerHandshakeError as error:
            said = error.headers or {}
            code = said.get("Handshake-Autherrcode") or said.get("Handshake-Status")
            raise NotSent(link_problem(f"code {code or error.status}")) from None
        except (aiohttp.ClientError, OSError, KeyError, ValueError) as error:
            raise NotSent(link_problem(type(error).__name__)) from None
        return socket, service

    def _configure(self, settings: object) -> None:
        """Ignores Lark's pauses between reconnections, which would lose minutes of presses."""
        match settings:
            case {"PingInterval": int(seconds)} if seconds > 0:
                self._ping_every = seconds

    async def _ping(self, socket: aiohttp.ClientWebSocketResponse, service: int) -> None:
        ping = Frame(seq_id=0, log_id=0, service=service, method=CONTROL)
        ping.headers.add(key="type", value="ping")
        with suppress(aiohttp.ClientError, OSError):
            while True:
                await socket.send_bytes(ping.SerializeToString())
                await asyncio.sleep(self._ping_every)

    def _take(self, data: bytes) -> bytes | None:
        """Returns the acknowledgement, if the frame completes an event."""
        try:
            frame = Frame.FromString(data)
            headers = {header.key: header.value for header in frame.headers}
            kind = frame.method, headers.get("type")
            if kind == (CONTROL, "pong") and frame.payload:
                self._configure(json.loads(frame.payload))
            event = self._joined(headers, frame.payload) if kind == (DATA, "event") else None
        except (DecodeError, ValueError):
            log.warning("lark: skipped a frame that could not be read")
            return None
        return None if event is None else self._acknowledgement(frame, event)

    def _joined(self, headers: dict[str, str], payload: bytes) -> bytes | None:
        """A large event comes in several frames, in any order."""
        total, at = int(headers.get("sum", 1)), int(headers.get("seq", 0))
        if total <= 1:
            return payload
        if not 0 <= at < total <= MOST_PARTS:
            raise ValueError("no such part")
        event = headers.get("message_id", ""), total
        parts = self._unfinished.setdefault(event, {})
        parts[at] = payload
        if len(parts) == total:
            del self._unfinished[event]
            return b"".join(parts[number] for number in range(total))
        if len(self._unfinished) > MOST_UNFINISHED:  # unacknowledged, it will come again
            del self._unfinished[next(iter(self._unfinished))]
        return None

    def _acknowledgement(self, frame: Any, event: bytes) -> bytes:
        """Handles the event. Lark wants the same frame back, with another payload."""
        started = time.monotonic()
        answer: Json = {"code": 200}
        try:
            if result := self._handle(event):
                answer["data"] = base64.b64encode(json.dumps(result).encode()).decode()
        except Exception as error:
            log.error("lark: could not store a command (%r); Lark is told that it failed", error)
            answer = {"code": 500}
        frame.payload = as_json(answer).encode()
        frame.headers.add(key="biz_rt", value=str(int(1000 * (time.monotonic() - started))))
        return frame.SerializeToString()
