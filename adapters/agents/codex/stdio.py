"""A short-lived app-server of our own, for calls that need no daemon. It loads no thread."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Container, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from ...waiting import at_most
from .. import AgentUnavailable
from ..installed import find_codex
from .rpc import Limits, Rpc, RpcError, Transport, deadline_of

LONGEST_LINE = 16_000_000
EXIT_WAIT = 0.2
KILL_WAIT = 1
# Without these it would also sync its plugins and send analytics.
_QUIET = ("-c", "features.plugins=false", "-c", "analytics.enabled=false")
_INHERITED = ("PATH", "HOME", "USER", "LANG", "TMPDIR", "CODEX_HOME", "SSH_AUTH_SOCK")


@asynccontextmanager
async def private_server(
    allowed: Container[str],
    command: Sequence[str] = (),
    cwd: Path | None = None,
    env: Mapping[str, str] = {},
    limits: Limits | None = None,
) -> AsyncIterator[Rpc]:
    """Start the local Codex, or `command` in its place. Neither inherits our tokens."""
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
    stdin, stdout = process.stdin, process.stdout
    assert stdin and stdout

    async def send(text: str) -> None:
        stdin.write(text.encode() + b"\n")
        await stdin.drain()

    async def receive() -> bytes | None:
        with suppress(ValueError):  # a line over the limit
            return await stdout.readline() or None

    rpc = Rpc(Transport(send, receive, stdout.at_eof), allowed, limits)
    try:
        try:
            # Not `wait_for`: on 3.11 it loses a cancel that comes as its call returns.
            async with asyncio.timeout(deadline_of(limits)):
                await rpc.handshake("threadwarden")
        except (TimeoutError, RpcError) as error:
            raise AgentUnavailable(type(error).__name__) from None
        async with rpc.listening():
            yield rpc
    finally:
        stdin.close()  # at which the server tidies up and exits
        await _end(process, stdout)


async def _end(process: asyncio.subprocess.Process, stdout: asyncio.StreamReader) -> None:
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), EXIT_WAIT)
    finally:
        # The whole group: npm's `codex` is a wrapper, and a proxy's children may outlive it.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        async with at_most(KILL_WAIT):
            while await stdout.read(LONGEST_LINE):
                pass  # a pipe with unread output is never closed
            await process.wait()
