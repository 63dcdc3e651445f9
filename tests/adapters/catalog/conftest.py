import sys
from pathlib import Path

import psutil
import pytest

from harness.waiting import eventually


class BadHosts:
    def __init__(self, pids):
        self._pids = pids
        pids.touch()

    def __call__(self, how):
        script = Path(__file__).with_name("bad_host.py")
        return {"id": how, "command": sys.executable, "args": ["-IS", script, how, self._pids]}

    @property
    def started(self):
        return [int(pid) for pid in self._pids.read_text().split()]

    def alive(self):
        return [pid for pid in self.started if _runs(pid)]

    async def expect_gone(self):
        await eventually(lambda: not self.alive(), self.alive)


def _runs(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def bad(tmp_path):
    return BadHosts(tmp_path / "pids")


@pytest.fixture(autouse=True)
def tested_codex(world, monkeypatch):
    """The private server is whichever `codex` is on the PATH."""
    monkeypatch.setenv("PATH", world.env["PATH"])
