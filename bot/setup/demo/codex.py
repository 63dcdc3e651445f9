"""A private app-server of the real Codex with the scripted model."""

import asyncio
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from ....adapters.agents.codex.endpoint import UNIX, Endpoint, default_socket
from .model import ScriptedModel

START_WAIT = 60
# Codex's default features fetch plugins and the like. Here they meet a closed port.
_OFFLINE = {
    **dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), "http://127.0.0.1:1"),
    "no_proxy": "127.0.0.1",
}


class ScriptedCodex:
    """Its home is its own, so the user's Codex, login and threads are never touched."""

    def __init__(
        self, binary: Path, home: Path, model: ScriptedModel, sandbox: str = "read-only"
    ) -> None:
        self.binary, self.home, self.model = binary, home, model
        self.endpoint = Endpoint(f"{UNIX}{default_socket(home)}")
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "CODEX_HOME": str(home)}
        self.env |= _OFFLINE
        self.process: subprocess.Popen[bytes] | None = None
        home.mkdir(parents=True, exist_ok=True)
        (home / "config.toml").write_text(model.config(sandbox))

    async def start(self, listen: str = UNIX, *flags: str) -> None:
        log = self.home / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [self.binary, "app-server", "--listen", listen, *flags],
                env=self.env,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        async with asyncio.timeout(START_WAIT):
            while not await self._listening(listen):
                if self.process.poll() is not None:
                    raise RuntimeError(f"Codex did not start: {log.read_text()[-2000:]}")
                await asyncio.sleep(0.02)

    async def _listening(self, listen: str) -> bool:
        path = (self.endpoint if listen == UNIX else Endpoint(listen)).socket
        try:
            if path:
                _, writer = await asyncio.open_unix_connection(path.resolve())
            else:
                _, writer = await asyncio.open_connection("127.0.0.1", listen.rpartition(":")[2])
        except OSError:
            return False
        writer.close()
        return True

    async def kill(self) -> None:
        """Use SIGKILL, since SIGTERM waits for turns and a scripted one may never end."""
        if self.process and self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            await asyncio.to_thread(self.process.wait)
        socket = default_socket(self.home)
        if socket.is_symlink():
            socket.resolve().unlink(missing_ok=True)
