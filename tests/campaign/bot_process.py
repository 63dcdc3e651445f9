"""The bot in its own process, started again whenever it dies, as a service manager would."""

import asyncio
import resource
import signal
import struct
import sys
from contextlib import suppress
from pathlib import Path

from threadwarden.adapters.control_socket import ask_daemon

from harness.waiting import eventually

NO_LIMIT = resource.RLIM_INFINITY
PATIENCE = 120


class BotProcess:
    def __init__(self, root, env, ledger, sabotage=()):
        self.state_dir, self.log_file = root / "state", root / "bot.log"
        self._clock_file, self._ledger = root / "clock", ledger
        self._env = env | {"PYTHONPATH": str(Path(__file__).parents[1])}
        self._command = [sys.executable, "-m", "campaign.launcher", self._clock_file, *sabotage]
        self._process, self._killed = None, False
        self._clock_file.write_bytes(struct.pack("d", 0))

    async def __aenter__(self):
        self._keeping = asyncio.create_task(self._keep_alive())
        return self

    async def __aexit__(self, *error):
        self._keeping.cancel()
        self.kill()
        await self._process.wait()

    async def _keep_alive(self):
        while True:
            with self.log_file.open("ab") as log:
                self._process = await asyncio.create_subprocess_exec(
                    *self._command,
                    env=self._env,
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
            self._killed = False
            code = await self._process.wait()
            if not self._killed:
                self._ledger.mishaps.append(f"the bot exited by itself, with {code}")

    def signal(self, number):
        """Whether there was a process to get it."""
        if self._process and self._process.returncode is None and not self._killed:
            with suppress(ProcessLookupError):
                self._process.send_signal(number)
                return True
        return False

    def kill(self):
        hit = self.signal(signal.SIGKILL)
        self._killed = True
        return hit

    def fill_disk(self, full=True):
        """With no room for a file to grow in, every write of the bot's and its children's fails."""
        with suppress(ProcessLookupError):
            limits = (0 if full else NO_LIMIT, NO_LIMIT)
            resource.prlimit(self._process.pid, resource.RLIMIT_FSIZE, limits)

    def set_clock(self, offset):
        with self._clock_file.open("r+b", buffering=0) as file:
            file.write(struct.pack("d", offset))

    async def ask(self, *words):
        """As the command line does. None if the bot is down, or dies before it replies."""
        with suppress(OSError):
            reply = await asyncio.to_thread(ask_daemon, self.state_dir, list(words))
            return reply and reply["data"]
        return None

    async def attached(self):
        async def status():
            found = await self.ask("status")
            return found if found and found.get("connected") else await asyncio.sleep(0.1)

        return await eventually(status, lambda: self.log_file.read_text()[-3000:], PATIENCE)
