"""What the adapter needs of a program that keeps terminals."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from ...problems import Problem
from .. import AgentUnavailable

DEADLINE = 10
HISTORY = 100  # rows above the screen
ENTER = "\r"


class Unreachable(AgentUnavailable):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.name)
        self.problem = problem


@dataclass(frozen=True)
class Pane:
    id: str
    title: str
    pid: int | None  # None on another machine, where only the next three are known
    stamp: str | None  # changes with any output; None while that cannot be told
    command: tuple[str, ...] = ()
    cwd: str = ""
    birth: str = ""


@dataclass(frozen=True)
class Capture:
    text: str
    width: int = 0
    height: int = 0
    at_line_start: bool = False
    obstacle: str = ""  # names why keys would not reach this pane's program alone


class Backend(Protocol):
    """Any call may raise `Unreachable`."""

    async def panes(self) -> list[Pane]: ...

    async def capture(self, pane: str) -> Capture | None:
        """None if the pane has gone."""

    async def paste(self, pane: str, text: str, brackets: bool) -> None:
        """`brackets` says that the program is known to take a bracketed paste."""

    async def press(self, pane: str, key: str) -> None:
        """`key` is the character that it makes."""


@dataclass(frozen=True)
class Output:
    ok: bool
    out: str
    error: str


async def call(command: list[str], stdin: str | None = None) -> Output:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.DEVNULL if stdin is None else pipe,
            stdout=pipe,
            stderr=pipe,
        )
    except FileNotFoundError:
        raise Unreachable(Problem("terminals_missing", command[0])) from None
    except OSError as error:
        raise Unreachable(Problem("terminals_fail", f"{command[0]}: {error.strerror}")) from None
    try:
        async with asyncio.timeout(DEADLINE):
            out, error = await process.communicate(None if stdin is None else stdin.encode())
    except TimeoutError:
        raise Unreachable(Problem("terminals_fail", f"{command[0]}: no reply")) from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    texts = (data.decode(errors="replace") for data in (out, error.strip()))
    return Output(process.returncode == 0, *texts)
