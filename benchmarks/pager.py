"""Page delay and command delay with two chats at once, and the cost of 50 idle threads.

python benchmarks/pager.py [--events N] [--idle SECONDS]
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from measuring import idle_share, report, resident_mib, starts

from harness.threads import Thread
from harness.world import PROGRAM, World

IDLE_THREADS = 50


async def ask_for_approval(thread: Thread, number: int) -> float:
    """Returns Codex's own stamp on the status change that precedes the request."""
    await thread.prompt(f"@escalate echo event-{number}-end")
    waiting = await thread.event(lambda event: "waitingOnApproval" in str(event))
    return waiting["emittedAtMs"] / 1000


async def delays(world: World, events: int) -> None:
    """Both ends are stamped outside the bot: by Codex, and by the chat's stand-in."""
    to_chat: dict[str, list[float]] = {chat.name: [] for chat in world.chats}
    to_codex: dict[str, list[float]] = {chat.name: [] for chat in world.chats}
    threads = [await world.thread(f"work-{number}") for number in range(10)]
    for number in range(events):
        thread = threads[number % len(threads)]
        asked_at = await ask_for_approval(thread, number)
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


async def idle(world: World, seconds: float) -> None:
    for number in range(len((await world.ask("status"))["threads"]), IDLE_THREADS):
        thread = await world.thread(f"idle-{number}")
        await (thread.work() if number % 2 else thread.run("@say Done."))
    await asyncio.sleep(5)
    share = await idle_share(world.process.pid, seconds)
    name = f"idle with {IDLE_THREADS} threads"
    print(f"{name:34} {share:.3%} of a core   {resident_mib(world.process.pid):.1f} MiB")


async def status(world: World, name: str) -> None:
    report(name, (await starts({name: [PROGRAM, "status"]}, world.env))[name])


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200)
    parser.add_argument("--idle", type=float, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        os.environ["CODEX_HOME"] = str(Path(root, "codex"))
        async with World(Path(root)) as world:
            await world.start(world.telegram, world.slack, process=True, allow={"answer": 10_000})
            await delays(world, options.events)
            await idle(world, options.idle)
            await status(world, "status")
            await world.stop()
            await status(world, "status, no daemon")


if __name__ == "__main__":
    asyncio.run(main())
