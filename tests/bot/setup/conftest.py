import asyncio
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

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

    async def start(*arguments, cwd=world.root, **env):
        process = await asyncio.create_subprocess_exec(
            PROGRAM,
            *arguments,
            env=world.env | env,
            cwd=cwd,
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
            run("new-session", "-d", "-x", "200", "-y", "50", "-c", world.root, script)
            return Screen(run)

        yield start
        run("kill-server")


class Keyring:
    """GNOME Keyring, on a session bus of its own that can start no other program."""

    BUS = """<busconfig><listen>unix:path={}/bus</listen><policy context="default">
    <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""

    def __init__(self, folder):
        self.address, self.daemon = f"unix:path={folder}/bus", None
        self._env = {"PATH": os.environ["PATH"], "HOME": folder, "XDG_RUNTIME_DIR": folder}
        self._env["DBUS_SESSION_BUS_ADDRESS"] = self.address
        Path(folder, "bus.conf").write_text(self.BUS.format(folder))
        command = ["dbus-daemon", f"--config-file={folder}/bus.conf", "--print-address"]
        self.bus = subprocess.Popen(command, env=self._env, stdout=subprocess.PIPE)
        with self.bus.stdout:
            self.bus.stdout.readline()

    async def start(self, unlocked=True):
        self.stop()
        command = ["gnome-keyring-daemon", "--foreground", "--components=secrets"]
        command += ["--unlock"] * unlocked
        self.daemon = subprocess.Popen(command, env=self._env, stdin=subprocess.PIPE)
        with self.daemon.stdin:
            self.daemon.stdin.write(b"password" * unlocked)
        from jeepney.bus_messages import message_bus  # installed only on Linux
        from jeepney.io.blocking import open_dbus_connection

        with open_dbus_connection(self.address) as bus:
            question = message_bus.NameHasOwner("org.freedesktop.secrets")
            await eventually(lambda: bus.send_and_get_reply(question).body[0])

    def stop(self):
        if self.daemon:
            self.daemon.kill()
            self.daemon.wait()


@pytest.fixture
async def keyring(monkeypatch):
    if not shutil.which("gnome-keyring-daemon") and not os.environ.get("CI"):
        pytest.skip("gnome-keyring is not installed")
    with tempfile.TemporaryDirectory() as folder:  # short, for the socket's path
        keyring = Keyring(folder)
        try:
            await keyring.start()
            monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", keyring.address)
            monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.SecretService.Keyring")
            yield keyring
        finally:
            keyring.stop()
            keyring.bus.kill()
            keyring.bus.wait()
