"""The process behind a hook: how it was started, and whether it still runs."""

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
# Codex's options that take a value, which is then no subcommand.
_WITH_VALUE = re.compile(
    r"-[cimpsCa]|--(?:config|enable|disable|remote|remote-auth-token-env|image|model"
    r"|local-provider|profile|sandbox|cd|add-dir|ask-for-approval)"
)


class Seat(StrEnum):
    """Who, if anyone, sits in front of the agent."""

    TUI = "tui"
    HEADLESS = "headless"  # `claude -p` or `codex exec`
    HOSTED = "hosted"  # an editor or another program, or we cannot tell
    SHARED = "shared"  # an app-server that listens, and so is followed directly


def codex_seat(arguments: list[str]) -> Seat:
    words = iter(arguments)
    for word in words:
        if _WITH_VALUE.fullmatch(word):
            next(words, None)
        elif word == "app-server":
            listens = any("unix://" in option or "ws://" in option for option in words)
            return Seat.SHARED if listens else Seat.HOSTED
        elif word == "--" or not word.startswith("-"):
            return Seat.HEADLESS if word in ("exec", "e", "review") else Seat.TUI
    return Seat.TUI


@dataclass(frozen=True)
class AgentProcess:
    """psutil is imported late: a bot that no hook ever calls should not pay for it."""

    pid: int
    born: float  # seconds after boot, which tells it from a later process with its id

    @staticmethod
    def behind(event: Event, source: Source) -> "tuple[AgentProcess | None, Seat]":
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
            seats = {"cli": Seat.TUI, "sdk-cli": Seat.HEADLESS, None: Seat.HEADLESS}
            return process, seats.get(event.env.get("CLAUDE_CODE_ENTRYPOINT"), Seat.HOSTED)
        return process, codex_seat(words) if process else Seat.HOSTED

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
        """Whether it has begun this very command. No hook tells of a yes at the keyboard."""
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

    def printed(self, since: float) -> int:
        """The bytes in the files that are the standard output of its commands begun since."""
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
        """As Ctrl-C does."""
        if self.alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGINT)


def has_exited(pid: int) -> bool:
    import psutil

    return not (0 < pid < 2**31 and psutil.pid_exists(pid))
