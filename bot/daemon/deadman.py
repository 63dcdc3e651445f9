"""Pings an outside monitor while the bot is healthy, so that its silence raises the alarm."""

import asyncio
import logging

import httpx

from ...adapters.network import httpx_client
from ...templates import untrusted
from ...templates.words import say
from ..commands.health import Health
from ..config.files import ConfigError
from ..config.schema import DeadmanTable
from ..config.secrets import Secrets

log = logging.getLogger(__name__)

DEADLINE = 10
SETTLE = 5  # a bot that keeps crashing as it starts must not look alive


class Deadman:
    def __init__(self, table: DeadmanTable, tokens: Secrets, health: Health) -> None:
        self._every, self._health = table.every, health
        try:
            self._url = url = httpx.URL(tokens.require(table.url_env, "[deadman]"))
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise ConfigError(say("board.bad_deadman", name=table.url_env))
        untrusted.protect(str(url))  # as the library would spell it

    async def run(self) -> None:
        await asyncio.sleep(min(SETTLE, self._every))
        before = None
        async with httpx_client(str(self._url)) as client:
            while True:
                trouble = ", ".join(self._health.reasons()) or await self._ping(client)
                if trouble and trouble != before:
                    log.warning("The dead-man URL is not being pinged: %s", trouble)
                elif before and not trouble:
                    log.info("The dead-man URL is being pinged again")
                before = trouble
                await asyncio.sleep(self._every)

    async def _ping(self, client: httpx.AsyncClient) -> str | None:
        """Returns what went wrong, but not in the library's words, which may quote the URL."""
        try:
            async with asyncio.timeout(DEADLINE), client.stream("GET", self._url) as response:
                return None if response.is_success else f"HTTP {response.status_code}"
        except Exception as error:
            return type(error).__name__
