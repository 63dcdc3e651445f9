"""`threadwarden tui` in real tmux, at 80x24, on real Codex."""

import asyncio
import subprocess

import pytest

from harness.waiting import PATIENCE, eventually
from harness.world import PROGRAM

HOSTILE = "[b]x[/]\x1b[2J\u202e"
AS_TEXT = r"[b]x[/]\x1b[2J\u202e"
CLUSTERS = "कि" * 45  # one cell each to Rich, and two to tmux


class Pane:
    def __init__(self, tmux, world):
        self._command = [tmux, "-u", "-f", "/dev/null", "-S", str(world.root / "tmux")]
        self._env = world.env | {"TERM": "xterm-256color", "LANG": "C.UTF-8", "SHELL": "/bin/sh"}

    def tmux(self, *arguments):
        command = [*self._command, *arguments]
        return subprocess.run(command, env=self._env, capture_output=True, text=True).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    async def shows(self, *phrases):
        async def shown():
            await asyncio.sleep(0.1)  # each look starts a process
            screen = self.screen()
            return all(phrase in screen for phrase in phrases)

        await eventually(shown, self.screen, patience=2 * PATIENCE)


@pytest.fixture
def pane(tmux, world):
    pane = Pane(tmux, world)
    yield pane
    pane.tmux("kill-server")


async def test_approving_steering_and_reading_why(world, pane):
    world.configure()
    pane.tmux("new-session", "-d", "-x", "80", "-y", "24", f"{PROGRAM} tui; echo exit $?; cat")
    await pane.shows("Threadwarden is not running")

    await world.start()
    thread = await world.thread(HOSTILE, watched=False)
    await thread.expect_status(title=AS_TEXT)
    await thread.prompt(f"@escalate touch pushed.txt #{CLUSTERS};tail ;; @hang")
    page = await world.telegram.expect("needs your approval")
    await pane.shows("1 waiting on you", AS_TEXT, "┃ touch pushed.txt", "[Approve]")

    pane.press("Enter")
    await pane.shows("Enter send", ";tail")
    pane.press("1", "Enter")
    await page.expect_closed("Approved by")
    await eventually((world.project / "pushed.txt").exists)
    await pane.shows("nothing waits on you", "progressing", "answer t1")

    pane.press("s")
    await pane.shows("Why steer t1?", "4 [policy_violation]")
    pane.press("4", "Enter")
    await world.expect_write("policy_violation")
    await world.telegram.expect("ended its turn")

    pane.press("2")
    await pane.shows("paged: approval", "approval page closed. Approved by", "paged: ended")
    pane.press("3")
    await pane.shows("answer (approved) by", "via tui: policy_violation")
    pane.press("q")
    await pane.shows("exit 0")


async def test_without_a_terminal_it_says_so(world):
    result = await world.cli("tui")
    assert (result.code, result.out) == (2, "")
    assert "needs a terminal" in result.err
