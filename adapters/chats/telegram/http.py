"""Carries python-telegram-bot's calls. Its own client takes as long as the rest of a page does."""

import re

import aiohttp
from telegram.request import BaseRequest, RequestData

from ...problems import Problem
from .. import MaybeSent, NotSent, http

_ADDRESS_WITH_A_TOKEN = re.compile(r"/bot\d+:[^/]+/\w+$")


class Carrier(BaseRequest):
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    @property
    def read_timeout(self) -> float:
        return http.PATIENCE

    async def initialize(self) -> None:
        """The session opens with the first call."""

    async def shutdown(self) -> None:
        if self._session:
            await self._session.close()

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: object = None,
        write_timeout: object = None,
        connect_timeout: object = None,
        pool_timeout: object = None,
    ) -> tuple[int, bytes]:
        self._session = self._session or http.session()
        seconds = read_timeout if isinstance(read_timeout, int | float) else http.PATIENCE
        async with self._session.request(
            method,
            url,
            json=request_data.parameters if request_data else {},
            timeout=http.timeout(seconds),
            allow_redirects=False,
        ) as response:
            status, body = response.status, await response.read()
        if status >= 500:
            raise MaybeSent(f"HTTP {status}")
        # The library takes any 401 or 404 for a wrong token, and any 400 for Telegram's own.
        # Telegram itself answers 404 only to what has not the shape of a token.
        of_a_gateway = b'"error_code"' not in body or (
            status == 404 and _ADDRESS_WITH_A_TOKEN.search(url)
        )
        if status >= 300 and of_a_gateway:
            raise NotSent(Problem("unreachable", f"HTTP {status}"))
        return status, body
