"""The process behind a hook: how it was started, and whether it still runs.

Every daemon listens for hooks, but psutil is imported only once one has come.
"""

import os
import re
import signal
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from ....supervisor.model.enums import Source
from .events import Event

CLOCK_SLACK = 2  # a process's start time is derived from the boot time, which drifts
_QUOTING = re.compile(r"[\s'\"\\]")
# These options of Codex take a value, which must not be mistaken for a subcommand.
_WITH_VALUE = re.compile(
    r"-[cimpsCa]|--(?:config|enable|disable|remote|remote-auth-token-env|image|model"
    r"|local-provider|profile|sandbox|cd|add-dir|ask-for-approval)"
)


class Mode(StrEnum):
    """How the agent was started, which says whether anyone is at its keyboard."""

    TUI = "tui"
    HEADLESS = "headless"  # `claude -p` or `codex exec`
    HOSTED = "hosted"  # an editor or another program, or we cannot tell
    SHARED = "shared"  # an app-server that listens, and so is followed directly


def codex_mode(arguments: list[str]) -> Mode:
    words = iter(arguments)
    for word in words:
        if _WITH_VALUE.fullmatch(word):
            next(words, None)
        elif word == "app-server":
            listens = any("unix://" in option or "ws://" in option for option in words)
            return Mode.SHARED if listens else Mode.HOSTED
        elif word == "--" or not word.startswith("-"):
            return Mode.HEADLESS if word in ("exec", "e", "review") else Mode.TUI
    return Mode.TUI


@dataclass(frozen=True)
class AgentProcess:
    pid: int
    born: float  # seconds after boot, which tells it from a later process with its id

    @staticmethod
    def behind(event: Event, source: Source) -> "tuple[AgentProcess | None, Mode]":
        import psutil

        process, words = None, []
        with suppress(psutil.Error, ValueError, OverflowError):
            found = psutil.Process(event.pid)
            names = [found.name(), *map(os.path.basename, found.cmdline()[:2])]
            agent = "claude" if source is Source.CLAUDE_CODE else "codex"
            recognised = any(name.lower().startswith((agent, "node")) for name in names)
            if recognised and found.create_time() <= event.at + CLOCK_SLACK:
                process = AgentProcess(event.pid, found.create_time() - psutil.boot_time())
                words = found.cmdline()[1:]
        if source is Source.CLAUDE_CODE:
            modes = {"cli": Mode.TUI, "sdk-cli": Mode.HEADLESS, None: Mode.HEADLESS}
            return process, modes.get(event.env.get("CLAUDE_CODE_ENTRYPOINT"), Mode.HOSTED)
        return process, codex_mode(words) if process else Mode.HOSTED

    def alive(self) -> bool:
        import psutil

        with suppress(psutil.NoSuchProcess):
            found = psutil.Process(self.pid)
            born = found.create_time() - psutil.boot_time()
            return abs(born - self.born) < CLOCK_SLACK and found.status() != psutil.STATUS_ZOMBIE
        return False

    def ancestors(self) -> set[int]:
        import psutil

        with suppress(psutil.Error):
            return {parent.pid for parent in psutil.Process(self.pid).parents()}
        return set()

    def runs(self, command: str, since: float) -> bool:
        """Whether the agent has begun this command. No hook tells of a yes at the keyboard."""
        import psutil

        wanted = _QUOTING.sub("", command)
        with suppress(psutil.Error):
            for child in psutil.Process(self.pid).children(recursive=True):
                with suppress(psutil.Error):
                    line = child.cmdline()
                    whole, script = (_QUOTING.sub("", "".join(p)) for p in (line, line[-1:]))
                    same = wanted in (whole, script) or f"eval{wanted}<" in script
                    if wanted and same and child.create_time() >= since - CLOCK_SLACK:
                        return True
        return False

    def output_size(self, since: float) -> int:
        """How much the commands begun since that time have written to their output files."""
        import psutil

        files = set[str]()
        with suppress(psutil.Error):
            for child in psutil.Process(self.pid).children():
                with suppress(psutil.Error):
                    if child.create_time() >= since - CLOCK_SLACK:
                        files |= {file.path for file in child.open_files() if file.fd == 1}
        with suppress(OSError):
            return sum(map(os.path.getsize, files))
        return 0

    def interrupt(self) -> None:
        """Does what Ctrl-C does."""
        if self.alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGINT)


def has_exited(pid: int) -> bool:
    import psutil

    return not (0 < pid < 2**31 and psutil.pid_exists(pid))
