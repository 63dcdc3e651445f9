"""thin-supervisor as released, in its own environment, watching the panes of a private tmux.

Its settings are the defaults. The only change is the address of Telegram.
"""

import asyncio
import json
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.chats import TelegramView
from harness.waiting import eventually

RELEASE = "thin-supervisor==0.3.6"
POLL = 2  # seconds between its looks at a pane
LAUNCHER = """
import sys
from supervisor.adapters.telegram_channel import TelegramNotificationChannel
from supervisor.app import main
TelegramNotificationChannel.TELEGRAM_API = sys.argv.pop(1)
main()
"""
SPEC = {
    "kind": "linear_plan",
    "id": "night",
    "goal": "Fix the login",
    "steps": [{"id": "fix", "type": "task", "objective": "Fix the login"}],
}
BLOCKED = """
<checkpoint>
checkpoint_seq: 1
status: blocked
current_node: fix
summary: May I push?
</checkpoint>
"""
SILENT_AGENT = "stty -echo; exec cat >/dev/null"


def installed(environment: Path) -> Path:
    """Its program."""
    program = environment / "bin" / "thin-supervisor"
    if not program.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([program.with_name("pip"), "install", "--quiet", RELEASE], check=True)
    return program


class Peer:
    def __init__(self, program: Path, root: Path, chat: TelegramView) -> None:
        self._program, self._root, self._chat = program, root, chat
        self._socket = root / "tmux"
        self._terminals: dict[str, Path] = {}  # by run
        self._env = os.environ | {"HOME": str(root), "TMUX_BRIDGE_SOCKET": str(self._socket)}

    def _run(self, *command: str | Path) -> str:
        return subprocess.check_output(command, cwd=self._root, env=self._env, text=True)

    def _tmux(self, *words: str) -> str:
        return self._run("tmux", "-S", self._socket, *words)

    @contextmanager
    def running(self) -> Iterator[int]:
        """Gives the daemon's process id."""
        settings = self._chat.config(excerpts=False)
        channel = {"kind": "telegram", "bot_token": self._chat.fake.token} | settings
        (self._root / ".supervisor" / "runtime").mkdir(parents=True)
        config = {"notification_channels": [channel]}
        (self._root / ".supervisor" / "config.yaml").write_text(json.dumps(config))
        (self._root / "spec.yaml").write_text(json.dumps(SPEC))
        self._tmux("new-session", "-d", SILENT_AGENT)
        try:
            python = self._program.with_name("python")
            said = self._run(python, "-c", LAUNCHER, settings["api_url"], "daemon", "start")
            pid = int(said.rpartition("PID")[2].strip(" )\n"))
            try:
                # Or `run register` would start another, which knows only the real Telegram.
                while not (self._root / ".supervisor" / "daemon.sock").exists():
                    time.sleep(0.05)
                time.sleep(0.5)
                yield pid
            finally:
                os.kill(pid, signal.SIGKILL)
        finally:
            self._tmux("kill-server")

    def watch_a_pane(self) -> None:
        made = self._tmux("new-window", "-dP", "-F", "#{pane_id} #{pane_tty}", SILENT_AGENT)
        pane, terminal = made.split()
        said = self._run(self._program, "run", "register", "--spec", "spec.yaml", "--pane", pane)
        self._terminals[said.split("registered:")[1].split()[0]] = Path(terminal)

    async def delays(self, chance: random.Random) -> list[float]:
        """Each pane asks for a person once, at a random moment between two looks."""

        async def block(run: str, terminal: Path) -> float:
            await asyncio.sleep(chance.uniform(0, 3 * POLL))
            asked_at = time.time()
            terminal.write_text(BLOCKED)
            return await eventually(lambda: self._paged_at(run)) - asked_at

        return await asyncio.gather(*(block(*pane) for pane in self._terminals.items()))

    def _paged_at(self, run: str) -> float | None:
        """By the call, since the stand-in takes no Markdown and so posts nothing."""
        return next((call["at"] for call in self._chat.fake.calls if run in str(call)), None)
