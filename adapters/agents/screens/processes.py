"""The processes in a pane. Linux's /proc is read directly, since psutil would scan all of it."""

import os
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from .programs import Program, recognise

MOST = 500
_SHELLS = ("sh", "ash", "bash", "csh", "dash", "fish", "ksh", "nu", "tcsh", "zsh")


@dataclass(frozen=True)
class Process:
    pid: int
    birth: str  # tells it from a later process with the same pid
    program: Program
    cwd: str
    started_at: float

    def exists(self) -> bool:
        """Cheap enough for every idle pane, but true of a zombie too."""
        return psutil.pid_exists(self.pid)

    def alive(self) -> bool:
        with suppress(psutil.Error):  # `exec sh` keeps both the pid and the birth
            return _birth(self.pid) == self.birth and psutil.Process(self.pid).name() not in _SHELLS
        return False

    def in_front(self) -> bool:
        """Whether keys typed in its terminal go to it."""
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            state, group, front = _job(self.pid)
            return self.alive() and state not in "TtZ" and group == front
        return False

    def offspring(self) -> tuple[set[int], set[int]]:
        """Itself with the copies that its launcher started, and all its other descendants."""
        own, others = {self.pid}, set[int]()
        for pid, parent in _descendants(self.pid):
            is_copy = parent in own and recognise(_command(pid), [self.program.name])
            (own if is_copy else others).add(pid)
        return own, {pid for pid in others if _birth(pid)}


def find_agent(root: int, names: Collection[str]) -> Process | None:
    """The outermost agent that has the terminal, or else one that is suspended."""
    suspended = None
    for pid in (root, *(pid for pid, _ in _descendants(root))):
        if (program := recognise(_command(pid), names)) and (birth := _birth(pid)):
            with suppress(psutil.Error):
                facts = psutil.Process(pid)
                process = Process(pid, birth, program, facts.cwd(), facts.create_time())
                if process.in_front():
                    return process
                if facts.status() == psutil.STATUS_STOPPED and process.alive():
                    suspended = suspended or process
    return suspended


def _descendants(root: int) -> Iterator[tuple[int, int]]:
    parents = [root]
    for parent in parents:
        for pid in _children(parent)[: MOST - len(parents)]:
            parents.append(pid)
            yield pid, parent


@cache
def _boot() -> str | None:
    """None where there is no /proc of Linux's kind."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None


@cache
def _lists_children() -> bool:
    return Path(f"/proc/self/task/{os.getpid()}/children").exists()


def _children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError, psutil.Error):
        if not _lists_children():
            return [child.pid for child in psutil.Process(pid).children()]
        for task in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                found += map(int, Path(f"/proc/{pid}/task/{task}/children").read_bytes().split())
    return found


def _command(pid: int) -> list[str]:
    with suppress(psutil.Error):
        return psutil.Process(pid).cmdline()
    return []


def _stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()


def _birth(pid: int) -> str | None:
    """None once it has ended. On Linux, psutil's start time moves when the clock is set."""
    with suppress(OSError, IndexError, psutil.Error):
        if _boot():
            stat = _stat(pid)
            return None if stat[0] == "Z" else f"{_boot()}:{stat[19]}"
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else str(process.create_time())
    return None


def _job(pid: int) -> tuple[str, str, str]:
    """Its state, its process group, and the group that has its terminal."""
    if _boot():
        state, _, group, _, _, front = _stat(pid)[:6]
    else:
        command = ["ps", "-o", "state=", "-o", "pgid=", "-o", "tpgid=", "-p", str(pid)]
        state, group, front = subprocess.check_output(command, text=True, timeout=2).split()
    return state[0], group, front
