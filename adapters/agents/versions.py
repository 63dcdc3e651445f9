"""The versions of each agent that the tests have passed on, and the one that is installed."""

import asyncio
import re
import subprocess

# The versions of each program that the tests have passed on, the pinned one first.
TESTED = {"codex": ("0.177.3", "0.163.0"), "claude": ("2.1.358",)}
PATIENCE = 10


async def version_of(program: str) -> str:
    """The version that the program prints, or an empty string."""
    try:
        done = await asyncio.to_thread(
            subprocess.run,
            [program, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PATIENCE,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    version = re.search(rb"\d+\.\d+\.\d+[\w.+-]{0,40}", done.stdout)
    return version[0].decode() if version else ""
