"""Page delay, command delay, idle cost and start time. Linux only, since it reads /proc.

python benchmarks/pager.py [--events N] [--idle SECONDS] [--peer PATH_TO_THIN_SUPERVISOR]
"""

import argparse
import asyncio
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from harness.world import PROGRAM, World

IDLE_THREADS = 50
STARTS = 21


def report(name: str, seconds: Sequence[float]) -> None:
    ordered = sorted(1000 * value for value in seconds)
    p99 = ordered[math.ceil(0.99 * len(ordered)) - 1]
    median = statistics.median(ordered)
    print(f"{name:34} median {median:6.1f} ms   p99 {p99:6.1f} ms   n={len(ordered)}")


async def delays(world: World, events: int) -> None:
    """Both ends are stamped outside the bot: by Codex, and by the chat's stand-in."""
    to_chat: dict[str, list[float]] = {chat.name: [] for chat in world.chats}
    to_codex: dict[str, list[float]] = {chat.name: [] for chat in world.chats}
    threads = [await world.thread(f"work-{number}") for number in range(10)]
    for number in range(events):
        thread = threads[number % len(threads)]
        await thread.prompt(f"@escalate echo event-{number}-end")
        waiting = await thread.event(lambda event: "waitingOnApproval" in str(event))
        asked_at = waiting["emittedAtMs"] / 1000
        pages = [await chat.expect(f"event-{number}-end") for chat in world.chats]
        for page in pages:
            to_chat[page.chat.name].append(page.record["at"] - asked_at)

        page, pressed_at = pages[number % len(pages)], time.time()
        await page.press("Deny")
        resolved = await thread.event(lambda event: event["method"] == "serverRequest/resolved")
        to_codex[page.chat.name].append(resolved["emittedAtMs"] / 1000 - pressed_at)
        for chat in world.chats:
            await chat.expect(f"{thread.handle} ·", "ended its turn")
            chat.take_all()
        await asyncio.sleep(0.05)
    for name in to_chat:
        report(f"Codex's event to {name}", to_chat[name])
        report(f"press in {name} to Codex", to_codex[name])


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


async def idle(world: World, seconds: float) -> None:
    for number in range(len((await world.ask("status"))["threads"]), IDLE_THREADS):
        thread = await world.thread(f"idle-{number}")
        await (thread.work() if number % 2 else thread.run("@say Done."))
    await asyncio.sleep(5)
    pid = world.process.pid
    before = cpu_seconds(pid)
    await asyncio.sleep(seconds)
    share = (cpu_seconds(pid) - before) / seconds
    resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    name = f"idle with {IDLE_THREADS} threads"
    print(f"{name:34} {share:.3%} of a core   {resident / 2**20:.1f} MiB")


async def starts(world: World, commands: dict[str, list[str | Path]]) -> None:
    taken: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(STARTS):  # in turn, so that a busy moment slows them all alike
        for name, command in commands.items():
            began = time.perf_counter()
            await asyncio.to_thread(
                subprocess.run, command, env=world.env, check=True, capture_output=True
            )
            taken[name].append(time.perf_counter() - began)
    for name, seconds in taken.items():
        report(name, seconds)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200)
    parser.add_argument("--idle", type=float, default=60)
    parser.add_argument("--peer", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        os.environ["CODEX_HOME"] = str(Path(root, "codex"))
        async with World(Path(root)) as world:
            await world.start(world.telegram, world.slack, process=True, allow={"answer": 10_000})
            await delays(world, options.events)
            await idle(world, options.idle)
            peer = {"thin-supervisor --help": [options.peer, "--help"]} if options.peer else {}
            await starts(
                world, {"--help": [PROGRAM, "--help"], "status": [PROGRAM, "status"], **peer}
            )
            await world.stop()
            await starts(world, {"status, no daemon": [PROGRAM, "status"], **peer})


if __name__ == "__main__":
    asyncio.run(main())
