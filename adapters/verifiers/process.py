"""Runs one process with limits on its time and output. No child outlives it, or the bot."""

import asyncio
import os
import secrets
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ...supervisor.model.evidence import Issue
from ..waiting import at_most
from . import orphans

MAX_OUTPUT = 64 << 20
# This script reads a pipe that only we hold. However we die, that closes, and it kills the rest.
WATCHDOG = """exec 3<&0 </dev/null
(trap '' TERM; read _ <&3; kill -TERM 0; sleep 1; "$1" -I "$2" $$; kill -KILL 0) >/dev/null 2>&1 &
shift 2
exec "$@" 3<&-"""


@dataclass(frozen=True)
class Exit:
    code: int | None
    seconds: float
    output: str  # stdout and stderr together
    issue: Issue | None = None  # why there is no exit code


@contextmanager
def draining(pipe: int, limit: int, full: asyncio.Event | None = None) -> Iterator[bytearray]:
    """Gather what arrives on a pipe, up to a limit. Close it without waiting for its writers."""
    loop, data = asyncio.get_running_loop(), bytearray()

    def read() -> bool:
        try:
            chunk = os.read(pipe, 1 << 16)
        except BlockingIOError:
            return False
        if not chunk:
            loop.remove_reader(pipe)
        elif len(data) < limit:
            data.extend(chunk)
        elif full:
            full.set()
        return bool(chunk)

    os.set_blocking(pipe, False)
    loop.add_reader(pipe, read)
    try:
        yield data
    finally:
        for _ in range(32):  # more than a pipe holds
            if not read():
                break
        loop.remove_reader(pipe)
        os.close(pipe)


async def run(argv: Sequence[str], cwd: Path, env: Mapping[str, str], timeout: float) -> Exit:
    flooded, began, mark = asyncio.Event(), time.monotonic(), secrets.token_hex(16)
    older = psutil.pids()
    with ExitStack() as stack:
        (output, sink), (watched, held) = os.pipe(), os.pipe()
        for end in (sink, watched, held):
            stack.callback(os.close, end)
        said = stack.enter_context(draining(output, MAX_OUTPUT, flooded))
        process = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", WATCHDOG, "sh", sys.executable, orphans.__file__, *argv),
            cwd=cwd,
            env={**env, orphans.MARK: mark},
            stdin=watched,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
        ends = [asyncio.create_task(process.wait()), asyncio.create_task(flooded.wait())]
        try:
            await asyncio.wait(ends, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            code = process.returncode
        finally:
            for end in ends:
                end.cancel()
            await _end(process, mark, older)
    issue = Issue.TIMED_OUT if code is None else None
    issue = Issue.TOO_MUCH_OUTPUT if flooded.is_set() else issue
    seconds = time.monotonic() - began
    return Exit(None if issue else code, seconds, said.decode(errors="replace"), issue)


async def _end(process: asyncio.subprocess.Process, mark: str, older: list[int]) -> None:
    try:
        if process.returncode is None:
            # Given a moment, the sandbox takes its mount points out of the worktree.
            _signal(process, signal.SIGTERM)
            async with at_most(1):
                await process.wait()
    finally:
        _signal(process, signal.SIGKILL)
        await asyncio.to_thread(orphans.kill_orphans, process.pid, mark, older)
    await process.wait()


def _signal(process: asyncio.subprocess.Process, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
