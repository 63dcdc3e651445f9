"""What the adapter needs of a program that keeps terminals, such as tmux."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE, CompletedProcess
from typing import Protocol

from ...problems import Problem
from .. import AgentUnavailable

DEADLINE = 10
HISTORY = 100  # rows above the screen
ENTER, ESCAPE, CTRL_C = "\r", "\x1b", "\x03"


class Unreachable(AgentUnavailable):
    def __init__(self, detail: str, problem: str = "terminals_fail") -> None:
        super().__init__(problem)
        self.problem = Problem(problem, detail)


@dataclass(frozen=True)
class Pane:
    id: str
    title: str
    pid: int | None  # None on another machine, where the last three fields stand in for it
    stamp: str | None  # changes with any output; None while that cannot be told
    command: tuple[str, ...] = ()
    cwd: str = ""
    birth: str = ""  # tells it from every other pane, also from a later one with its id


@dataclass(frozen=True)
class Capture:
    text: str
    width: int = 0
    height: int = 0
    at_line_start: bool = False  # the cursor is in the first column, and so after no prompt
    obstacle: str = ""  # names why keys would not reach this pane's program alone


class Backend(Protocol):
    """Any call may raise `Unreachable`."""

    async def panes(self) -> list[Pane]: ...

    async def capture(self, pane: str) -> Capture | None:
        """Returns None if the pane has gone."""

    async def paste(self, pane: str, text: str, brackets: bool) -> None:
        """`brackets` says that the program is known to take a bracketed paste."""

    async def press(self, pane: str, key: str) -> None:
        """`key` is the character that the key makes."""


async def run(*command: str, stdin: str | None = None, check: bool = True) -> CompletedProcess[str]:
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=DEVNULL if stdin is None else PIPE, stdout=PIPE, stderr=PIPE
        )
    except FileNotFoundError:
        raise Unreachable(command[0], "terminals_missing") from None
    except OSError as error:
        raise Unreachable(f"{command[0]}: {error.strerror}") from None
    try:
        async with asyncio.timeout(DEADLINE):
            out, error = await process.communicate(None if stdin is None else stdin.encode())
    except TimeoutError:
        raise Unreachable(f"{command[0]}: no reply") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
        code = await process.wait()
    out, error = (data.decode(errors="replace") for data in (out, error.strip()))
    if check and code:
        raise Unreachable(f"{command[0]}: {error}")
    return CompletedProcess(command, code, out, error)
