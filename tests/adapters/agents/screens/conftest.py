"""The toy agent in a pane of a private tmux server, which may also pose as `oly`."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import STANDINS
from harness.waiting import eventually


class Terminal:
    def __init__(self, world, folder):
        self.world, self.folder = world, folder
        self.react({})
        (folder / "heard").touch()

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self.folder / "tmux", *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J")

    def react(self, scripts):
        (self.folder / "reactions").write_text(json.dumps(scripts))

    def heard(self):
        return list(map(json.loads, (self.folder / "heard").read_text().splitlines()))

    async def shows(self, text):
        await eventually(lambda: text in self.screen(), self.screen)

    async def open(self, name="toy", then_shell=False, agent="toy_agent.py"):
        script = self.folder / f"{name}.py"
        script.symlink_to(STANDINS / agent)
        command = [sys.executable, "-SI", str(script), str(self.folder)]
        if then_shell:
            command = ["sh", "-c", f"{shlex.join(command)}; stty sane; PS1='> ' exec sh"]
        place = ("-s", "work", "-x", "100", "-y", "40", "-c", self.world.project)
        noted = ("set-option", "@command", json.dumps(command))
        self.tmux("new-session", "-d", *place, *command, ";", *noted)
        await self.shows("Toy agent")

    async def start_bot(self, source="tmux", table=None, **settings):
        own = {"socket": self.folder / "tmux"} if source == "tmux" else {}
        table = {"programs": ["toy", "codex"], "silence": "1s"} | own | (table or {})
        self.world.configure(**{source: table}, **settings)
        await self.world.start_bot(attached=False)

    def type(self, text, enter=True):
        self.tmux("send-keys", "-l", "--", text + "\r" * enter)

    async def expect_status(self, **fields):
        threads = []

        async def reached():
            threads[:] = (await self.world.ask("status"))["threads"]
            return next((t for t in threads if fields.items() <= t.items()), None)

        return await eventually(reached, lambda: f"{fields} in {threads}\n{self.screen()}")


@pytest.fixture
async def terminal(world, tmux, monkeypatch):
    with tempfile.TemporaryDirectory() as name:  # short enough for a socket's path
        folder = Path(name)
        oly = shlex.join([sys.executable, "-SI", str(STANDINS / "fake_oly.py"), name])
        (folder / "oly").write_text(f'#!/bin/sh\nexec {oly} "$@"\n')
        (folder / "oly").chmod(0o700)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
        terminal = Terminal(world, folder)
        yield terminal
        await world.settle()
        await world.stop()
        terminal.tmux("kill-server")
        assert not (folder / "refused").exists(), (folder / "refused").read_text()
