"""Carries python-telegram-bot's calls. Its own client takes as long as the rest of a page does."""

import aiohttp
from telegram.request import BaseRequest, RequestData

from . import http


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
        self._session = self._session or http.session_for(url)
        seconds = read_timeout if isinstance(read_timeout, int | float) else http.PATIENCE
        async with self._session.request(
            method,
            url,
            json=request_data.parameters if request_data else {},
            timeout=http.timeout(seconds),
            allow_redirects=False,
        ) as response:
            return response.status, await response.read()
