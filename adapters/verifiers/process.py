"""Runs one process with limits on its time and output. No child outlives it, or the bot."""

import asyncio
import os
import secrets
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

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


class Tail:
    """Keeps the last bytes of a stream."""

    def __init__(self, size: int) -> None:
        self.data, self.total, self._size = bytearray(), 0, size

    def add(self, chunk: bytes) -> None:
        self.total += len(chunk)
        self.data += chunk
        del self.data[: -self._size]


@contextmanager
def draining(pipe: int, take: Callable[[bytes], None]) -> Iterator[None]:
    """Pass what arrives on a pipe to `take`, then close it without waiting for its writers."""
    loop = asyncio.get_running_loop()

    def read() -> bool:
        try:
            chunk = os.read(pipe, 1 << 16)
        except BlockingIOError:
            return False
        if chunk:
            take(chunk)
        else:
            loop.remove_reader(pipe)
        return bool(chunk)

    os.set_blocking(pipe, False)
    loop.add_reader(pipe, read)
    try:
        yield
    finally:
        for _ in range(32):  # more than a pipe holds
            if not read():
                break
        loop.remove_reader(pipe)
        os.close(pipe)


async def run(argv: Sequence[str], cwd: Path, env: Mapping[str, str], timeout: float) -> Exit:
    tail, flooded, began = Tail(MAX_OUTPUT), asyncio.Event(), time.monotonic()
    mark = secrets.token_hex(16)

    def take(chunk: bytes) -> None:
        tail.add(chunk)
        if tail.total > MAX_OUTPUT:
            flooded.set()

    with ExitStack() as stack:
        (output, sink), (watched, held) = os.pipe(), os.pipe()
        for end in (sink, watched, held):
            stack.callback(os.close, end)
        stack.enter_context(draining(output, take))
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
            await _end(process, mark)
    issue = Issue.TIMED_OUT if code is None else None
    issue = Issue.TOO_MUCH_OUTPUT if flooded.is_set() else issue
    seconds = time.monotonic() - began
    return Exit(None if issue else code, seconds, tail.data.decode(errors="replace"), issue)


async def _end(process: asyncio.subprocess.Process, mark: str) -> None:
    try:
        if process.returncode is None:
            # Given a moment, the sandbox takes its mount points out of the worktree.
            _signal(process, signal.SIGTERM)
            async with at_most(1):
                await process.wait()
    finally:
        _signal(process, signal.SIGKILL)
        await asyncio.to_thread(orphans.kill_orphans, process.pid, mark)
    await process.wait()


def _signal(process: asyncio.subprocess.Process, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
