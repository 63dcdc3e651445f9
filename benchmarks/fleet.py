"""A gateway with many nodes: page delay, memory, idle cost, intake, restart, status and catalog.

The gateway and the NATS server are the real programs. The nodes share this process with the
Telegram stand-in: each has its own store, rules and link, but no agent. Linux only.

python benchmarks/fleet.py [--nodes N] [--threads N] [--rate PAGES_A_SECOND] [--pages N] ...
"""

import argparse
import asyncio
import gc
import logging
import os
import random
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from measuring import cpu_seconds, report

from threadwarden.adapters.catalog.records import Page, Query, Session

from harness.fleet import Fleet
from harness.nodes import BareNode
from harness.world import World

PATIENCE = 300
QUERIES = 11
SLOWEST_HOST = 0.5
MARK = re.compile(r"event-(\d+)-end")


@dataclass
class StoredSessions:
    """In place of a node's Codex."""

    delay: float
    page: Page

    async def list(self, query: Query) -> Page:
        await asyncio.sleep(self.delay)
        return self.page


def stored_session(host: int, number: int) -> Session:
    return Session(
        thread_id=f"0199a213-81c0-7800-8aa1-{host:06}{number:06}",
        name=f"Fix the login test on host {host}, part {number}",
        cwd=f"/home/ada/code/shop-{host}-{number % 5}",
        created_at=1_700_000_000,
        updated_at=1_700_000_000,
        source="cli",
        model_provider="openai",
        cli_version="0.163.0",
        git_branch="main",
    )


async def until(reached: Callable[[], object], pause: float = 0.05) -> None:
    async with asyncio.timeout(PATIENCE):
        while not reached():
            await asyncio.sleep(pause)


class Bench:
    def __init__(self, fleet: Fleet, nodes: list[BareNode]) -> None:
        self.fleet, self.world, self.nodes = fleet, fleet.world, nodes
        self.threads: list[tuple[BareNode, str]] = []
        self._asked_at: list[float] = []

    @contextmanager
    def timing(self, name: str, from_start: bool = False) -> Iterator[None]:
        began, cpu = time.monotonic(), 0 if from_start else cpu_seconds(self.world.process.pid)
        yield
        spent = cpu_seconds(self.world.process.pid) - cpu
        self.show(name, f"{time.monotonic() - began:.1f} s   {spent:.1f} s of the gateway's CPU")

    def show(self, name: str, figures: str) -> None:
        print(f"{name:34} {figures}   load {os.getloadavg()[0]:.1f}", flush=True)

    def memory(self, name: str) -> None:
        status = Path(f"/proc/{self.world.process.pid}/status").read_text()
        peak, now = (int(kb) / 1024 for kb in re.findall(r"Vm(?:HWM|RSS):\s+(\d+)", status))
        self.show(name, f"{now:.0f} MiB   peak {peak:.0f} MiB")

    async def nodes_show(self, holds: Callable[[dict], object]) -> None:
        async with asyncio.timeout(PATIENCE):
            while not all(map(holds, (await self.world.ask("nodes"))["nodes"])):
                await asyncio.sleep(0.2)

    async def take_in(self, each: int) -> None:
        """The threads are there before their nodes are approved, so all come at once."""
        for node in self.nodes:
            node.open()
            # Real nodes do not wait for each other's disks, as these would in one event loop.
            node.engine.store.db.execute("PRAGMA synchronous = OFF")
            with node.engine.store.db.transaction():
                self.threads += [
                    (node, node.thread(f"task {len(self.threads) + n}")) for n in range(each)
                ]
        random.Random(0).shuffle(self.threads)
        for node in self.nodes:
            node.start()
            await asyncio.sleep(0.02)
        await self.nodes_show(lambda node: node["pending"])
        with self.timing(f"approve, take in {len(self.threads):,} threads"):
            for node in (await self.world.ask("nodes"))["nodes"]:
                await self.world.ask("nodes", "approve", node["nodeId"])
            await self.nodes_show(lambda node: node["threads"] == each)

    async def pages(self, name: str, count: int, gap: Callable[[], float], steps: float) -> None:
        """From just before a node's step to the chat. Other threads change meanwhile."""
        messages, first = self.world.telegram.fake.messages, len(self._asked_at)
        earlier, due, arrived = len(messages), time.monotonic(), {}
        cpu, busy = cpu_seconds(self.world.process.pid), asyncio.create_task(self._work(steps))
        for number in range(first, first + count):
            await asyncio.sleep((due := due + gap()) - time.monotonic())
            node, handle = self.threads[number % len(self.threads)]
            self._asked_at.append(time.time())
            node.ask(handle, f"echo event-{number}-end")

        def all_came() -> bool:
            arrived.clear()
            for message in messages[earlier:]:
                for number in map(int, MARK.findall(message["text"])):
                    assert number >= first and number not in arrived, "a page came twice"
                    arrived[number] = message["at"] - self._asked_at[number]
            return len(arrived) == count

        await until(all_came)
        busy.cancel()
        report(name, list(arrived.values()))
        spent = cpu_seconds(self.world.process.pid) - cpu
        self.show("", f"{len(messages) - earlier} messages   {spent:.1f} s of the gateway's CPU")
        await asyncio.sleep(1.5)

    async def _work(self, rate: float) -> None:
        chance, due = random.Random(1), time.monotonic()
        while rate:
            await asyncio.sleep((due := due + chance.expovariate(rate)) - time.monotonic())
            node, handle = chance.choice(self.threads)
            node.work(handle)

    async def idle(self, seconds: float) -> None:
        before = cpu_seconds(self.world.process.pid)
        await asyncio.sleep(seconds)
        share = (cpu_seconds(self.world.process.pid) - before) / seconds
        self.show("idle", f"{share:.2%} of a core")

    async def command(self, name: str, *words: str, times: int, less: float = 0) -> dict:
        """Through the control socket, until the reply is parsed."""
        taken, cpu, reply = [], cpu_seconds(self.world.process.pid), {}
        for _ in range(times):
            began = time.monotonic()
            reply = await self.world.ask(*words)
            taken.append(time.monotonic() - began - less)
        report(name, taken)
        spent = (cpu_seconds(self.world.process.pid) - cpu) / times
        self.show("", f"{1000 * spent:.0f} ms of the gateway's CPU each")
        return reply

    async def catalog(self, name: str, slowest: float, others: Callable[[], float]) -> None:
        for at, node in enumerate(self.nodes):
            delay = others() if at else slowest
            sessions = [stored_session(at, number) for number in range(Query().limit)]
            node.bot.catalog.local = StoredSessions(delay, Page(sessions=sessions))
        await self.world.ask("sessions")  # this starts the gateway's own Codex
        hosts = (await self.command(name, "sessions", times=QUERIES, less=slowest))["hosts"]
        assert not any("error" in host for host in hosts), hosts

    async def restart(self) -> None:
        await self.world.stop()
        with self.timing("restart, until all are heard", from_start=True):
            await self.fleet.start_gateway(process=True)
            await self.nodes_show(lambda node: node["connected"])


async def measure(fleet: Fleet, options: argparse.Namespace) -> None:
    names = [f"host-{number}" for number in range(options.nodes)]
    # No thread stalls and no page is reminded of while this runs.
    paging = {"stall": "1d", "remind": "1d"}
    await fleet.start(*names, process=True, silence="60s", paging=paging)
    bench, chance = Bench(fleet, [fleet.bare_node(name) for name in names]), random.Random(2)
    await bench.take_in(options.threads // options.nodes)
    bench.memory("memory")
    gc.freeze()  # nor would one node pause to collect the garbage of a hundred
    rate, steps = options.rate, options.steps
    name = f"page, {rate:g}/s evenly"
    await bench.pages(name, options.pages, lambda: 1 / rate, steps)
    name = f"page, {rate:g}/s at random"
    await bench.pages(name, options.pages, lambda: chance.expovariate(rate), steps)
    await bench.pages(f"page, {options.burst} at once", options.burst, lambda: 0, steps)
    await bench.idle(options.idle)
    await bench.command("status", "status", times=3)
    spread = lambda: chance.uniform(0.02, SLOWEST_HOST)  # noqa: E731
    await bench.catalog("catalog, after its slowest host", SLOWEST_HOST, spread)
    await bench.catalog("catalog, all answering at once", 0, lambda: 0)
    bench.memory("memory")
    await bench.restart()
    bench.memory("memory")
    assert "Traceback" not in fleet.world.log(), fleet.world.log()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=100)
    parser.add_argument("--threads", type=int, default=5000)
    parser.add_argument("--rate", type=float, default=3, help="pages a second")
    parser.add_argument("--steps", type=float, default=50, help="other changes a second")
    parser.add_argument("--pages", type=int, default=200)
    parser.add_argument("--burst", type=int, default=100)
    parser.add_argument("--idle", type=float, default=30)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # the nodes would each tell of the restart
    server = shutil.which("nats-server", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not server:
        sys.exit("This needs nats-server.")
    with tempfile.TemporaryDirectory() as root:
        os.environ["CODEX_HOME"] = str(Path(root, "codex"))
        async with World(Path(root)) as world:
            fleet = Fleet(world, server)
            try:
                await measure(fleet, options)
            finally:
                await fleet.close()


if __name__ == "__main__":
    asyncio.run(main())
