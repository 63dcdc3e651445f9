"""Asks a private, short-lived Codex which hooks it trusts: only it knows how it hashes them."""

import asyncio
import json
import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...adapters.agents.codex.binary import find_codex
from ...adapters.agents.hooks.entries import is_ours

DEADLINE = 10
_LONGEST_LINE = 2**24
# Else it would also sync its plugins and send analytics.
_QUIET = ("-c", "features.plugins=false", "-c", "analytics.enabled=false")


@dataclass(frozen=True)
class Listing:
    trust: dict[str, str]  # by event: trusted, untrusted, modified, managed or disabled
    complaints: list[str]


async def ask_codex(home: Path) -> Listing | None:
    """None if there is no Codex, or it gives no answer that we understand."""
    if not (binary := find_codex()):
        return None
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        process = await asyncio.create_subprocess_exec(
            *(binary.absolute(), "app-server", "--listen", "stdio://", *_QUIET),
            cwd=home,
            env=os.environ | {"CODEX_HOME": str(home)},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            limit=_LONGEST_LINE,
            start_new_session=True,  # npm's `codex` is a wrapper with a child
        )
        try:
            async with asyncio.timeout(DEADLINE):
                client = {"name": "threadwarden", "version": "1"}
                await _call(process, "initialize", clientInfo=client)
                return _listing((await _call(process, "hooks/list", cwds=[str(home)]))["data"][0])
        finally:
            await _end(process)
    return None


async def _call(process: asyncio.subprocess.Process, method: str, **params: object) -> Any:
    assert process.stdin and process.stdout
    request = {"id": method, "method": method, "params": params}
    process.stdin.write(f"{json.dumps(request)}\n".encode())
    while (reply := json.loads(await process.stdout.readline())).get("id") != method:
        pass
    return reply["result"]


async def _end(process: asyncio.subprocess.Process) -> None:
    """It leaves by itself, and tidily, when its input ends."""
    assert process.stdin
    process.stdin.close()
    try:
        await asyncio.wait_for(process.wait(), 1)
    except TimeoutError:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


def _listing(entry: dict[str, Any]) -> Listing:
    trust = {}
    for hook in entry["hooks"]:
        if is_ours(hook.get("command") or ""):
            event = hook["eventName"][0].upper() + hook["eventName"][1:]
            trust[event] = hook["trustStatus"] if hook["enabled"] else "disabled"
    return Listing(trust, [*entry["warnings"], *(error["message"] for error in entry["errors"])])
