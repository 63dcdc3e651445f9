"""Threadwarden, thin-supervisor and a bare client, side by side in one run.

python benchmarks/compare.py [--events N] [--idle SECONDS] [--peer ENVIRONMENT]
"""

import argparse
import asyncio
import os
import random
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from measuring import idle_share, p99, resident_mib, starts
from pager import ask_for_approval
from peer import Peer, installed

from harness.chats import TelegramView
from harness.threads import Thread
from harness.world import PROGRAM, World
from standins.fake_telegram import FakeTelegram

THREADS = 20
PEER_ROUNDS = 3  # a run of the peer pages once, and takes a silence of 60 s for a fault


@dataclass
class Figures:
    delays: list[float] = field(default_factory=list)
    idle: float = 0
    mib: float = 0

    async def measure_rest(self, pid: int, seconds: float) -> None:
        await asyncio.sleep(3)
        self.idle, self.mib = await idle_share(pid, seconds), resident_mib(pid)


@asynccontextmanager
async def bare_client(world: World, threads: list[Thread]) -> AsyncIterator[int]:
    telegram = world.telegram
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        Path(__file__).with_name("floor.py"),
        world.codex.endpoint.socket.resolve(),
        world.root / "floor.db",
        f"{telegram.fake.base_url}{telegram.fake.token}/sendMessage",
        str(telegram.chat_id),
        *(thread.id for thread in threads),
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        await process.stdout.readline()
        yield process.pid
    finally:
        process.kill()
        await process.wait()


async def ours_and_floor(world: World, events: int, idle: float) -> tuple[Figures, Figures]:
    """They take turns, on threads of their own, so that neither waits for the other's core."""
    ours, floor, chat = Figures(), Figures(), world.telegram
    watched = [await world.thread(f"work-{number}") for number in range(THREADS)]
    others = [await world.thread(cwd=world.root, watched=False) for _ in watched]
    async with bare_client(world, others) as pid:
        for number in range(events):
            for figures, threads in ((ours, watched), (floor, others)):
                thread = threads[number % THREADS]
                asked_at = await ask_for_approval(thread, number)
                page = await chat.expect(f"event-{number}-end" if figures is ours else "floor")
                figures.delays.append(page.record["at"] - asked_at)
                await thread.interrupt()
                await asyncio.sleep(0.1)
        for number, thread in enumerate(watched):
            await (thread.work() if number % 2 else thread.run("@say Done."))
        for verb in ("summary", "status"):  # memory counts what commands load too
            await world.ask(verb)
        await asyncio.gather(
            ours.measure_rest(world.process.pid, idle), floor.measure_rest(pid, idle)
        )
    return ours, floor


async def theirs(program: Path, root: Path, idle: float) -> Figures:
    figures, chance = Figures(), random.Random(0)
    for number in range(PEER_ROUNDS):
        async with FakeTelegram(flood=False) as telegram:
            peer = Peer(program, root / f"peer-{number}", TelegramView(telegram))
            with peer.running() as pid:
                for _ in range(THREADS):
                    await asyncio.to_thread(peer.watch_a_pane)
                await asyncio.sleep(3)  # until it has typed its first instruction
                if number == 0:
                    await figures.measure_rest(pid, min(idle, 30))
                assert not telegram.calls, f"it paged while idle: {telegram.calls[0]}"
                figures.delays += await peer.delays(chance)
    return figures


def print_table(ours: Figures, peer: Figures, floor: Figures, start: dict[str, float]) -> None:
    def row(name: str, *cells: str) -> None:
        print(f"| {name} | {' | '.join(cells)} |")

    def ratio(value: float, target: float) -> str:
        return f"{value:.3g} (target {target:.3g}: {'met' if value <= target else 'missed'})"

    all_three = (ours, peer, floor)
    delays = [median(figures.delays) for figures in all_three]
    row("What", "Threadwarden", "thin-supervisor", "Floor", "Of the peer", "Of the floor")
    row(*["---"] * 6)
    row(
        "Event to page, median",
        *(f"{1000 * delay:.1f} ms" for delay in delays),
        ratio(delays[0] / delays[1], 1 / 30),
        ratio(delays[0] / delays[2], 1.7),
    )
    row(
        "Event to page, p99",
        *(f"{1000 * p99(each.delays):.1f} ms (n={len(each.delays)})" for each in all_three),
        "",
        "",
    )
    idle = (f"{each.idle:.2%}" for each in all_three)
    row(f"Idle CPU, {THREADS} threads", *idle, ratio(ours.idle / peer.idle, 0.1), "")
    row("Memory", *(f"{each.mib:.0f} MiB" for each in all_three), f"{ours.mib / peer.mib:.2g}", "")
    row("Memory, MiB", ratio(ours.mib, 55), "", "", "", "")
    of_peer = start.pop("peer")
    for name, seconds in start.items():
        times = (f"{1000 * each:.0f} ms" for each in (seconds, of_peer))
        row(f"Start: `{name}`", *times, "", ratio(seconds / of_peer, 0.5), "")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200)
    parser.add_argument("--idle", type=float, default=30)
    parser.add_argument("--peer", type=Path, default=Path(sys.prefix, "peer"))
    options = parser.parse_args()
    program = installed(options.peer)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        os.environ["CODEX_HOME"] = str(root / "codex")
        async with World(root) as world:
            await world.start(process=True)
            ours, floor = await ours_and_floor(world, options.events, options.idle)
            commands = {word: [PROGRAM, word] for word in ("--help", "status")}
            taken = await starts(commands | {"peer": [program, "--help"]}, world.env)
        peer = await theirs(program, root, options.idle)
    print_table(ours, peer, floor, {name: median(each) for name, each in taken.items()})


if __name__ == "__main__":
    asyncio.run(main())
