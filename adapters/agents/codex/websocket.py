"""The connection to an app-server that listens on a socket."""

import asyncio
from collections.abc import AsyncIterator, Container
from contextlib import asynccontextmanager

import aiohttp

from ...network import certificates
from .. import AgentUnavailable
from .endpoint import Endpoint
from .rpc import Limits, Rpc, RpcError, TokenRefused, deadline_of


class _WebSocket:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    @property
    def closed(self) -> bool:
        return self._socket.closed

    async def send(self, text: str) -> None:
        try:
            await self._socket.send_str(text)
        except aiohttp.ClientError as error:
            raise ConnectionError from error

    async def receive(self) -> str | None:
        async for frame in self._socket:
            if frame.type is aiohttp.WSMsgType.TEXT:
                return frame.data
        return None


@asynccontextmanager
async def over_websocket(
    endpoint: Endpoint, name: str, allowed: Container[str], limits: Limits | None
) -> AsyncIterator[Rpc]:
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
                rpc = Rpc(_WebSocket(socket), allowed, limits)
                await rpc.handshake(name)
        except (OSError, aiohttp.ClientError, RpcError) as error:
            refused = isinstance(error, aiohttp.WSServerHandshakeError) and error.status == 401
            raise (TokenRefused if refused else AgentUnavailable)(type(error).__name__) from None
        async with socket:
            yield rpc
