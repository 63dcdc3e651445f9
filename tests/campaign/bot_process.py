"""The bot in its own process, started again whenever it dies, as a service manager would."""

import asyncio
import resource
import signal
import struct
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from threadwarden.adapters.control_socket import ask_daemon

from harness.waiting import eventually

NO_LIMIT = resource.RLIM_INFINITY
PATIENCE = 120
RELEASED_MAIN = "from threadwarden.bot.cli import main; raise SystemExit(main())"


class BotProcess:
    def __init__(self, root, command, env, ledger, sabotage=()):
        self.state_dir, self.log_file = root / "state", root / "bot.log"
        self.command, self._env, self._ledger, self._sabotage = command, env, ledger, sabotage
        self.release = None  # the folder of an earlier release, which runs until the upgrade
        self._process, self._killed, self._starting = None, False, asyncio.Lock()
        self._clock_file, self._offset, self._offset_at_restore = root / "clock", 0, 0
        self._clock_file.touch()
        self.set_clock(0)

    async def __aenter__(self):
        self._keeping = asyncio.create_task(self._keep_alive())
        return self

    async def __aexit__(self, *error):
        async with self.stopped():
            self._keeping.cancel()

    async def _start(self, *words):
        program = ["-m", "campaign.launcher", self._clock_file, ",".join(self._sabotage)]
        with self.log_file.open("ab") as log:
            return await asyncio.create_subprocess_exec(
                sys.executable,
                *(["-c", RELEASED_MAIN] if self.release else program),
                *words,
                env=self._env | {"PYTHONPATH": str(self.release or Path(__file__).parents[1])},
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    async def _keep_alive(self):
        while True:
            async with self._starting:
                self._process, self._killed = await self._start(self.command), False
            code = await self._process.wait()
            if not self._killed:
                self._ledger.mishaps.append(f"`{self.command}` exited by itself, with {code}")
                await asyncio.sleep(1)

    @asynccontextmanager
    async def stopped(self, how=signal.SIGKILL):
        async with self._starting:
            self.kill(how)
            if self._process:
                await self._process.wait()
            yield

    async def run(self, *words):
        """Another command of the program. Returns its exit code."""
        if words[0] == "restore":
            self._offset_at_restore = self._offset
            self.set_clock(self._offset)
        process = await self._start(*words)
        try:
            return await asyncio.wait_for(process.wait(), PATIENCE)
        finally:
            with suppress(ProcessLookupError):
                process.kill()

    def signal(self, number):
        """Whether there was a process to get it."""
        if self._process and self._process.returncode is None and not self._killed:
            with suppress(ProcessLookupError):
                self._process.send_signal(number)
                return True
        return False

    def kill(self, how=None):
        hit = self.signal(how or signal.SIGKILL)
        self._killed = True
        return hit

    def fill_disk(self, full=True):
        """With no room for a file to grow in, every write of the bot's and its children's fails."""
        with suppress(ProcessLookupError):
            limits = (0 if full else NO_LIMIT, NO_LIMIT)
            resource.prlimit(self._process.pid, resource.RLIMIT_FSIZE, limits)

    def set_clock(self, offset):
        self._offset = offset
        with self._clock_file.open("r+b", buffering=0) as file:
            file.write(struct.pack("dd", offset, self._offset_at_restore))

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
