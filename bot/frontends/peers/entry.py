"""Where other agents enter the daemon. Nothing more is loaded until one does."""

import asyncio
import json
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from ...commands.context import Reply
from ...config.extras import require_extra

if TYPE_CHECKING:
    from ...commands.context import Bot
    from ...config.load import Config
    from ...config.secrets import Secrets
    from .a2a_server import Server
    from .service import Service


class Peers:
    def __init__(self, bot: "Bot", config: "Config", tokens: "Secrets") -> None:
        self._bot, self._config, self._tokens = bot, config, tokens

    @cached_property
    def service(self) -> "Service":
        from .service import Service

        return Service(self._bot, self._config, self._tokens)

    def reconfigure(self, config: "Config") -> None:
        """Only the locks: the endpoints stay those that the daemon started with."""
        file = self._config.file.model_copy(update={"peers": config.file.peers})
        self._config = replace(self._config, file=file)
        if "service" in vars(self):
            self.service.configure(self._config, self._tokens)

    def a2a_server(self) -> "Server | None":
        if self._config.file.a2a is None:
            return None
        require_extra("a2a")
        from .a2a_server import Server

        return Server(self.service, self._config.file.a2a, self._config.state_dir)

    async def answer(self, words: list[str], caller: asyncio.StreamReader) -> Reply:
        """A tool call of an MCP server's. A wait ends when its caller hangs up; a write goes on."""
        from .identity import Peer

        request = json.loads(words[0])
        tool = request["tool"]
        calling = self.service.call(Peer(**request["peer"]), tool, request["arguments"])
        if tool != "threads_wait":
            return Reply(await calling)
        call, gone = asyncio.create_task(calling), asyncio.create_task(_hung_up(caller))
        try:
            await asyncio.wait((call, gone), return_when=asyncio.FIRST_COMPLETED)
            return Reply(call.result() if call.done() else {})
        finally:
            call.cancel()
            gone.cancel()


async def _hung_up(caller: asyncio.StreamReader) -> None:
    try:
        await caller.read(1)
    except OSError:
        return
