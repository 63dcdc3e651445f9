"""Where other agents enter the daemon. The rest is imported only when one does."""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from ...commands.context import Bot, Reply
from ...config.extras import require_extra
from ...config.load import Config
from ...config.secrets import Secrets
from ...engine.background import unless

if TYPE_CHECKING:
    from .a2a_server import Server
    from .service import Service


class Peers:
    def __init__(self, bot: Bot, config: Config, tokens: Secrets) -> None:
        self._bot, self._config, self._tokens = bot, config, tokens

    @cached_property
    def service(self) -> "Service":
        from .service import Service

        return Service(self._bot, self._config, self._tokens)

    def reconfigure(self, config: Config) -> None:
        """Takes over the new locks. The endpoints stay those that the daemon started with."""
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
        """Answers an MCP server's tool call. If the caller hangs up, only a wait is cancelled."""
        from .identity import Peer

        request = json.loads(words[0])
        tool = request["tool"]
        calling = self.service.call(Peer(**request["peer"]), tool, request["arguments"])
        if tool != "threads_wait":
            return Reply(await calling)
        return Reply(await unless(_hung_up(caller), calling) or {})


async def _hung_up(caller: asyncio.StreamReader) -> None:
    with suppress(OSError):
        await caller.read(1)
