"""Tells a silent command that computes, such as a build, from one that only waits."""

import asyncio
from contextlib import suppress

SAMPLE = 1.0  # seconds
BUSY = 0.03  # of one core


async def is_busy(folder: str, since: float) -> bool:
    """Whether processes that began in this folder after `since` are using the processor."""
    before = await asyncio.to_thread(_processor_time, folder, since)
    if not before:
        return False
    await asyncio.sleep(SAMPLE)
    after = await asyncio.to_thread(_processor_time, folder, since)
    return sum(seconds - before.get(pid, 0) for pid, seconds in after.items()) >= BUSY * SAMPLE


def _processor_time(folder: str, since: float) -> dict[int, float]:
    """By process, with that of its children that have ended. A child may work in another folder."""
    import psutil  # late, since few commands are silent for long

    found: dict[int, float] = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.create_time() < since or process.pid in found:
                continue
            if f"{process.cwd()}/".startswith(f"{folder.rstrip('/')}/"):
                for each in (process, *process.children(recursive=True)):
                    found[each.pid] = sum(each.cpu_times()[:4])
    return found
