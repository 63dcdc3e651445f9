"""Finds the agent in a pane. Linux's /proc is read directly, since psutil would scan all of it."""

import os
import re
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import psutil

from ....supervisor.model.enums import Sight, Source
from ....supervisor.model.watch import Watch
from ..sanitizing import digest
from .backend import CTRL_C, ESCAPE, Pane

MOST_PROCESSES = 500
_SHELLS = ("sh", "ash", "bash", "csh", "dash", "fish", "ksh", "nu", "tcsh", "zsh")
_KNOWN = ("claude", "codex")
_ESCAPES = (*_KNOWN, "gemini", "qwen", "opencode", "amp", "copilot", "droid")
_RUNNER = re.compile(r"node(?:js)?|bun|deno|(?:python|pypy)[\d.]*", re.IGNORECASE)
_EXTENSION = re.compile(r"\.(?:[cm]?js|ts|py|exe)$")
_PACKAGE = re.compile(r"/node_modules/(?:@[^/]+/)?([^/]+?)(?:-code|-cli|-ai)?/(?!.*node_modules)")
_TAKES_A_VALUE = ("-r", "--require", "--import", "-W", "-X")
_SERVES = ("app-server", "mcp-server", "mcp", "serve", "login", "logout", "update", "doctor")
_RESUMES = {"resume", "fork", "--resume", "-r", "--continue", "--restore-chat-history"}
_ONE_SHOT = {
    "claude": ("-p", "--print"),
    "codex": ("exec", "e", "review"),
    "aider": ("-m", "--message", "--message-file"),
    "gemini": ("-p", "--prompt"),
    "opencode": ("run",),
    "goose": ("run",),
}


@dataclass(frozen=True)
class Program:
    name: str
    arguments: tuple[str, ...] = ()

    @property
    def one_shot(self) -> bool:
        """Whether it exits when its turn is over."""
        return any(word in self.arguments for word in _ONE_SHOT.get(self.name, ()))

    @property
    def resumes(self) -> bool:
        """Whether it starts by showing an earlier conversation."""
        flags = {word.partition("=")[0] for word in self.arguments}
        return bool(flags & _RESUMES) or (self.name != "codex" and "-c" in flags)

    @property
    def known(self) -> bool:
        """Whether we know its screens, which show when it works and mark each message."""
        return self.name in _KNOWN and not self.one_shot

    @property
    def interrupt_key(self) -> str:
        return ESCAPE if self.name in _ESCAPES and not self.one_shot else CTRL_C


def recognise(command: Sequence[str], names: Collection[str]) -> Program | None:
    words = list(command)
    if words and _RUNNER.fullmatch(os.path.basename(words[0])):
        del words[0]
        while words and (words[0].startswith("-") or words[0] == "run"):
            if words[0] in ("-c", "-e"):
                return None
            del words[: 2 if words[0] in _TAKES_A_VALUE else 1]
    if not words or any(word in _SERVES for word in words[1:2]):
        return None
    file = _EXTENSION.sub("", os.path.basename(words[0]))
    for name in (file, file.partition(".")[0], *_PACKAGE.findall(words[0])):
        if name.lower() in names:
            return Program(name.lower(), tuple(words[1:]))
    return None


@dataclass(frozen=True)
class Process:
    pid: int
    birth: str  # tells it from a later process with the same pid
    started_at: float

    def exists(self) -> bool:
        """A check that is cheap enough for every idle pane, but that a zombie passes too."""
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


@dataclass
class PaneAgent:
    """One run of an agent in one pane."""

    thread_id: str
    pane: Pane
    program: Program
    cwd: str
    process: Process | None  # None on another machine
    own_pids: set[int] = field(default_factory=set)  # with the copies that its launcher started
    children: set[int] = field(default_factory=set)  # all its other descendants
    passed_over: bool = False  # it was unwanted for a time, or another source had it

    def list_processes(self) -> None:
        if self.process is None:
            return
        own, others = {self.process.pid}, set[int]()
        for pid, parent in _descendants(self.process.pid):
            is_copy = parent in own and recognise(_command(pid), [self.program.name])
            (own if is_copy else others).add(pid)
        self.own_pids, self.children = own, {pid for pid in others if _birth(pid)}

    def is_behind(self, watch: Watch) -> bool:
        """Whether this watch of another source follows the same agent."""
        if self.process is None or watch.source.inferred:
            return False
        if watch.pid is not None:
            ended = watch.sight in (Sight.UNLOADED, Sight.GONE)
            return not ended and (watch.pid in self.own_pids or watch.pid == self.pane.pid)
        if not watch.watched or watch.cwd != self.cwd:
            return False
        if watch.source is Source.TRANSCRIPT:
            return watch.in_sight and self.program.name in ("claude", "codex")
        # A terminal keeps its thread loaded, so an unloaded one is some earlier thread.
        loaded = watch.sight not in (Sight.UNLOADED, Sight.FOREIGN)
        private = self.program.one_shot or "--no-daemon" in self.program.arguments
        on_daemon = self.program.name == "codex" and not private
        return watch.source is Source.CODEX and on_daemon and loaded


def find_agent(pane: Pane, source: Source, names: Collection[str]) -> PaneAgent | None:
    """The outermost agent that has the terminal, or else one that is suspended."""
    if pane.pid is None:
        program = recognise(pane.command, names)
        thread_id = f"{source}-{digest(pane.birth)[:8]}"
        return program and PaneAgent(thread_id, pane, program, pane.cwd, None)
    suspended = None
    for pid in (pane.pid, *(pid for pid, _ in _descendants(pane.pid))):
        if (program := recognise(_command(pid), names)) and (birth := _birth(pid)):
            with suppress(psutil.Error):
                facts, thread_id = psutil.Process(pid), f"{source}-{digest(pid, birth)[:8]}"
                process = Process(pid, birth, facts.create_time())
                agent = PaneAgent(thread_id, pane, program, facts.cwd(), process)
                if process.in_front():
                    return agent
                if facts.status() == psutil.STATUS_STOPPED and process.alive():
                    suspended = suspended or agent
    return suspended


def _descendants(root: int) -> Iterator[tuple[int, int]]:
    """Yields each descendant with its parent."""
    parents = [root]
    for parent in parents:
        for pid in _children(parent)[: MOST_PROCESSES - len(parents)]:
            parents.append(pid)
            yield pid, parent


@cache
def _boot() -> str | None:
    """The id of this boot, or None where there is no /proc of Linux's kind."""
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
    """The start time, or None for an ended process. On Linux, psutil's moves with the clock."""
    with suppress(OSError, IndexError, psutil.Error):
        if _boot():
            stat = _stat(pid)
            return None if stat[0] == "Z" else f"{_boot()}:{stat[19]}"
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else str(process.create_time())
    return None


def _job(pid: int) -> tuple[str, str, str]:
    """The process's state, its group, and the group that has its terminal."""
    if _boot():
        state, _, group, _, _, front = _stat(pid)[:6]
    else:
        command = ["ps", "-o", "state=", "-o", "pgid=", "-o", "tpgid=", "-p", str(pid)]
        state, group, front = subprocess.check_output(command, text=True, timeout=2).split()
    return state[0], group, front
