"""Drives tmux through its command line. It attaches no client, so no session is disturbed."""

import os
import re
import secrets
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase

from .backend import ENTER, ESCAPE, HISTORY, Capture, Pane, Unreachable, run

_PANE = (
    "#{pane_id} #{pane_pid} #{pane_dead} #{window_activity} #{pane_width}x#{pane_height}"
    " #{window_index}.#{pane_index} #{session_name}"
)
_STATE = (
    "#{pane_width} #{pane_height} #{cursor_x} #{pane_in_mode} #{pane_synchronized}"
    " #{pane_input_off}"
)
_OBSTACLES = ("copy_mode", "synchronised", "input_off")
_NOTHING_THERE = re.compile(
    r"no server running|No such file|Connection refused|server exited|lost server"
    r"|no current target|can't find|no sessions"
)


class Tmux:
    def __init__(self, socket: str | None = None, sessions: Sequence[str] = ()) -> None:
        self._tmux, self._sessions = ["tmux", "-u"], sessions or ["*"]
        if socket:
            self._tmux += ["-S", os.path.expanduser(socket)] if "/" in socket else ["-L", socket]

    async def panes(self) -> list[Pane]:
        second, found = int(time.time()), dict[str, Pane]()
        for line in (await self._read("list-panes", "-a", "-F", _PANE)).split("\n")[:-1]:
            pane, pid, dead, activity, size, place, session = line.split(" ", 6)
            if dead != "1" and any(fnmatchcase(session, wanted) for wanted in self._sessions):
                # Activity is timed in whole seconds, so more may follow under the same stamp.
                stamp = None if int(activity) == second else f"{pid} {activity} {size}"
                found.setdefault(pane, Pane(pane, f"{session}:{place}", int(pid), stamp))
        return list(found.values())

    async def capture(self, pane: str) -> Capture | None:
        screen = ("capture-pane", "-p", "-e", "-J", "-S", f"-{HISTORY}", "-t", pane)
        out = await self._read("display-message", "-p", "-t", pane, _STATE, ";", *screen)
        if not out[:1].isdigit():  # of a pane that is just closing, tmux may print empty fields
            return None
        state, _, text = out.partition("\n")
        width, height, column, *flags = state.split(" ")
        obstacles = (name for name, on in zip(_OBSTACLES, flags, strict=True) if on.strip("0"))
        return Capture(text, int(width), int(height), column == "0", next(obstacles, ""))

    async def paste(self, pane: str, text: str, brackets: bool) -> None:
        """Ignores `brackets`, since tmux knows whether the program wants them."""
        buffer = ("-b", f"threadwarden-{secrets.token_hex(4)}")
        paste = ("paste-buffer", "-p", "-d", *buffer, "-t", pane)
        load = ("load-buffer", *buffer, "-")
        result = await run(*self._tmux, *load, ";", *paste, stdin=text, check=False)
        if result.returncode:
            await run(*self._tmux, "delete-buffer", *buffer, check=False)
            raise Unreachable(f"tmux: {result.stderr}")

    async def press(self, pane: str, key: str) -> None:
        control = f"C-{chr(ord(key) + 96)}" if key < " " else key
        name = {ENTER: "Enter", ESCAPE: "Escape"}.get(key, control)
        await run(*self._tmux, "send-keys", "-t", pane, name)

    async def _read(self, *arguments: str) -> str:
        """Returns nothing if there is no such server or pane."""
        result = await run(*self._tmux, *arguments, check=False)
        if result.returncode and not _NOTHING_THERE.search(result.stderr):
            raise Unreachable(f"tmux: {result.stderr}")
        return "" if result.returncode else result.stdout
