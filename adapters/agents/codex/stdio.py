"""A short-lived app-server of our own, for calls that need no daemon. It loads no thread."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Container, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from ...waiting import at_most
from .. import AgentUnavailable
from .binary import find_codex
from .rpc import Limits, Rpc, RpcError, deadline_of

LONGEST_LINE = 16_000_000
LEAVING = 0.2
REAPING = 1
# Else it would also sync its plugins and send analytics.
_QUIET = ("-c", "features.plugins=false", "-c", "analytics.enabled=false")
_INHERITED = ("PATH", "HOME", "USER", "LANG", "TMPDIR", "CODEX_HOME", "SSH_AUTH_SOCK")


class _Pipes:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self._stdin, self._stdout = process.stdin, process.stdout

    @property
    def closed(self) -> bool:
        return self._stdout.at_eof()

    async def send(self, text: str) -> None:
        self._stdin.write(text.encode() + b"\n")
        await self._stdin.drain()

    async def receive(self) -> bytes | None:
        try:
            return await self._stdout.readline() or None
        except ValueError:  # a line over the limit
            return None


@asynccontextmanager
async def private_server(
    allowed: Container[str],
    command: Sequence[str] = (),
    cwd: Path | None = None,
    env: Mapping[str, str] = {},
    limits: Limits | None = None,
) -> AsyncIterator[Rpc]:
    """`command` replaces the local Codex. Neither inherits our tokens."""
    try:
        process = await asyncio.create_subprocess_exec(
            *(command or [find_codex() or "codex", "app-server", "--listen", "stdio://", *_QUIET]),
            cwd=cwd,
            env={name: os.environ[name] for name in _INHERITED if name in os.environ} | dict(env),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            limit=limits.frame if limits else LONGEST_LINE,
            start_new_session=True,
        )
    except OSError as error:
        raise AgentUnavailable(type(error).__name__) from None
    rpc, listening = Rpc(_Pipes(process), allowed, limits), None
    try:
        try:
            # Not `wait_for`: on 3.11 it loses a cancel that comes as its call returns.
            async with asyncio.timeout(deadline_of(limits)):
                await rpc.handshake("threadwarden")
        except (TimeoutError, RpcError) as error:
            raise AgentUnavailable(type(error).__name__) from None
        listening = asyncio.create_task(rpc.listen(lambda event: None))
        yield rpc
    finally:
        if listening:
            listening.cancel()
        await _end(process)


async def _end(process: asyncio.subprocess.Process) -> None:
    """It leaves by itself, and tidily, when its input ends."""
    assert process.stdin and process.stdout
    process.stdin.close()
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), LEAVING)
    finally:
        # The whole group: npm's `codex` is a wrapper, and a proxy's children may outlive it.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        async with at_most(REAPING):
            while await process.stdout.read(LONGEST_LINE):
                pass  # a pipe with unread output is never closed
            await process.wait()
