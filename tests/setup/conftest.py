import asyncio
import shlex
import signal
import subprocess
import tempfile

import pytest

from harness.waiting import eventually
from harness.world import PROGRAM


class Piped:
    """The program, read and answered through pipes."""

    def __init__(self, process):
        self.process, self.output, self._read_to = process, "", 0
        self._reading = asyncio.create_task(self._read())

    async def _read(self):
        data = b""
        while chunk := await self.process.stdout.read(65536):
            data += chunk
            self.output = data.decode(errors="replace")

    async def expect(self, phrase):
        await eventually(lambda: phrase in self.output[self._read_to :], lambda: self.output)
        self._read_to = self.output.index(phrase, self._read_to) + len(phrase)

    async def answer(self, question, line):
        await self.expect(question)
        self.process.stdin.write(f"{line}\n".encode())

    async def ended(self):
        await asyncio.wait_for(self._reading, 90)
        assert "Traceback" not in self.output
        return await self.process.wait()


class Screen:
    """The program at a real terminal."""

    def __init__(self, tmux):
        self._tmux, self._read_to = tmux, 0

    @property
    def output(self):
        return self._tmux("capture-pane", "-p", "-J", "-S", "-")

    async def expect(self, phrase):
        async def shown():
            await asyncio.sleep(0.1)
            return phrase in self.output[self._read_to :]

        await eventually(shown, lambda: self.output)
        self._read_to = self.output.index(phrase, self._read_to) + len(phrase)

    async def answer(self, question, line):
        await self.expect(question)
        self._tmux("send-keys", "-l", "--", line, ";", "send-keys", "Enter")

    def press(self, key):
        self._tmux("send-keys", key)


@pytest.fixture
async def piped(world):
    started = []

    async def start(*arguments, **env):
        process = await asyncio.create_subprocess_exec(
            PROGRAM,
            *arguments,
            env=world.env | env,
            cwd=world.root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        started.append(process)
        return Piped(process)

    yield start
    for process in started:
        if process.returncode is None:
            process.send_signal(signal.SIGTERM)
        await process.wait()


@pytest.fixture
def screen(world, tmux):
    with tempfile.TemporaryDirectory() as folder:  # short, for the socket's path

        def run(*arguments):
            command = [tmux, "-u", "-f", "/dev/null", "-L", "setup", *arguments]
            env = world.env | {"TMUX_TMPDIR": folder, "SHELL": "/bin/sh"}
            return subprocess.run(command, env=env, capture_output=True, text=True).stdout

        def start(*arguments):
            program = shlex.join([str(PROGRAM), *arguments])
            script = f'trap : INT; {program}; echo "exit $?."; read _'
            run("new-session", "-d", "-x", "200", "-y", "50", script)
            return Screen(run)

        yield start
        run("kill-server")
