"""Serves A2A on loopback, inside the daemon's loop."""

import asyncio
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn

from ....templates.words import say
from ...config.peers import A2aTable
from .a2a_app import application
from .a2a_handler import Handler
from .service import Service
from .tasks import Tasks
from .tokens import Tokens

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
RETRY = 2
MOST_CONNECTIONS = 100


class _Embedded(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the daemon's

    async def main_loop(self) -> None:
        """Runs until it is cancelled, where uvicorn's would look at a flag ten times a second."""
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()


class Server:
    def __init__(self, service: Service, table: A2aTable, state_dir: Path) -> None:
        self.tasks, self._tokens = Tasks(service), Tokens(state_dir)
        self._port, self._handler = table.port, Handler(service, self.tasks)
        for name in ("a2a", "uvicorn"):  # they would log what a caller sent, token and all
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)

    async def run(self) -> None:
        with await self._listening() as listener:
            url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
            config = uvicorn.Config(
                application(self._handler, self._tokens, url),
                http="h11",
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                limit_concurrency=MOST_CONNECTIONS,
                timeout_graceful_shutdown=1,
            )
            log.info("A2A is at %s", url)
            await _Embedded(config).serve([listener])

    async def _listening(self) -> socket.socket:
        """A taken port must not stop the paging."""
        told = False
        while True:
            try:
                return socket.create_server((LOOPBACK, self._port))
            except OSError as error:
                if not told:
                    why = os.strerror(error.errno or 0)
                    log.warning("%s", say("peers.port_taken", port=self._port, error=why))
                told = True
            await asyncio.sleep(RETRY)
