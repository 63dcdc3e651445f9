"""Serves the board on loopback, and answers the command line's `board`."""

import asyncio
import logging
import os

from aiohttp import web

from ....supervisor.model.enums import ErrorCode, Refusal
from ....templates.words import say
from ...commands.context import Bot, Reply, said
from ...commands.health import Health
from ...config.monitoring import WebTable
from .logins import LINK_LASTS
from .routes import Routes

log = logging.getLogger(__name__)

# Never `localhost`, which may also mean ::1, where another program could take the same port.
LOOPBACK = "127.0.0.1"
RETRY = 2

# aiohttp would log a broken request's lines, token and all. `guards` logs our own failures.
_unlogged = logging.Logger("unlogged", logging.CRITICAL + 1)


class Server:
    def __init__(self, bot: Bot, table: WebTable, health: Health) -> None:
        self._table, self._routes = table, Routes(bot, table, health)
        self._address, self._problem = "", ""
        self._tried = asyncio.Event()
        self.feed = self._routes.feed

    async def run(self) -> None:
        runner = web.AppRunner(
            self._routes.application(),
            access_log=None,
            logger=_unlogged,
            handler_cancellation=True,  # a page that has gone frees its stream at once
            shutdown_timeout=0.1,
        )
        await runner.setup()
        try:
            while not await self._listen(runner):
                await asyncio.sleep(RETRY)
            await asyncio.Event().wait()
        finally:
            self._routes.logins.sign_all_out()  # before the port is free for anyone
            await runner.cleanup()

    async def _listen(self, runner: web.AppRunner) -> bool:
        """A taken port must not stop the paging."""
        site = web.TCPSite(runner, LOOPBACK, self._table.port)
        try:
            await site.start()
        except OSError as error:
            await site.stop()
            problem = say(
                "board.port_taken", port=self._table.port, error=os.strerror(error.errno or 0)
            )
            if problem != self._problem:
                log.warning("%s", problem)
            self._problem = problem
        else:
            self._address, self._problem = f"http://{LOOPBACK}:{runner.addresses[0][1]}", ""
            log.info("The board is at %s; `threadwarden board` signs you in", self._address)
        self._tried.set()
        return not self._problem

    async def answer(self, arguments: list[str]) -> Reply:
        """`bot/cli/board.py` is the other side, and says why only a hash comes."""
        await self._tried.wait()
        logins = self._routes.logins
        match arguments:
            case ["sign-out", _]:
                total = logins.sign_all_out()
                self._routes.feed.wake_all()
                return said(say("board.signed_out", total=total), signedOut=total)
            case ["metrics-token", hashed]:
                logins.expect_scraper(hashed)
                return said("")
            case ["link", _] if self._problem:
                raise Refusal(ErrorCode.STATE_UNAVAILABLE, "board_down", problem=self._problem)
            case ["link", hashed]:
                logins.expect_link(hashed)
                addresses = list(filter(None, [self._address, self._table.url]))
                text = say("board.link", addresses=addresses, seconds=LINK_LASTS)
                return said(text, addresses=addresses, expiresIn=LINK_LASTS)
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "board_usage")
