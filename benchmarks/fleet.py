"""A gateway with many nodes: page delay, memory, idle cost, intake, restart, status and catalog.

The gateway and the NATS server are the real programs. The nodes share this process with the
Telegram stand-in: each has its own store, rules and link, but no agent. Linux only.
The chat has no rate limit, but for the last two bursts.

python benchmarks/fleet.py [--nodes N] [--threads N] [--rate PAGES_A_SECOND] [--pages N] ...
"""

import argparse
import asyncio
import gc
import logging
import os
import random
import re
import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from measuring import cpu_seconds, report

from threadwarden.adapters.catalog.records import Page, Query, Session

from harness.fleet import NATS_SERVER, Fleet
from harness.nodes import BareNode
from harness.world import World

PATIENCE = 300
QUERIES = 11
SLOWEST_HOST = 0.5
MARK = re.compile(r"event-(\d+)-end")
COUNTED = re.compile(r"([\d,]+) × needs your approval")
SETTLE = 3  # until the chat's rate limit has forgotten the last messages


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
        self._unused = iter(self.threads)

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

    def _ask(self, node: BareNode, handle: str) -> None:
        self._asked_at.append(time.time())
        node.ask(handle, f"echo event-{len(self._asked_at) - 1}-end")

    @asynccontextmanager
    async def _delays(self, name: str, count: int) -> AsyncIterator[None]:
        """Reports the time until the chat shows each of the block's requests, or counts it."""
        messages, first = self.world.telegram.fake.messages, len(self._asked_at)
        earlier, cpu = len(messages), cpu_seconds(self.world.process.pid)
        yield
        shown, counted, read = dict[int, float](), list[float](), earlier

        def all_came() -> bool:
            nonlocal read
            for message in messages[read:]:
                for number in map(int, MARK.findall(message["text"])):
                    assert number >= first and number not in shown, "a page came twice"
                    shown[number] = message["at"]
                for total in COUNTED.findall(message["text"]):
                    counted.extend([message["at"]] * int(total.replace(",", "")))
            read = len(messages)
            return len(shown) + len(counted) >= count

        await until(all_came)
        others = (number for number in range(first, first + count) if number not in shown)
        arrived = [*shown.items(), *zip(others, counted, strict=True)]
        report(name, [at - self._asked_at[number] for number, at in arrived])
        async with asyncio.timeout(PATIENCE):
            while any(
                each["queued"] for each in (await self.world.ask("status", "t1"))["channels"]
            ):
                await asyncio.sleep(0.5)
        await asyncio.sleep(SETTLE)
        spent = cpu_seconds(self.world.process.pid) - cpu
        self.show("", f"{len(messages) - earlier} messages   {spent:.2f} s of the gateway's CPU")

    async def pages(self, name: str, count: int, gap: Callable[[], float], steps: float) -> None:
        """From just before a node's step to the chat. Other threads change meanwhile."""
        busy, due = asyncio.create_task(self._work(steps)), time.monotonic()
        async with self._delays(name, count):
            for _ in range(count):
                await asyncio.sleep((due := due + gap()) - time.monotonic())
                self._ask(*next(self._unused))
        busy.cancel()

    async def burst(self, name: str, failures: int, requests: int) -> None:
        """Real nodes work side by side, but these share a core. So the gateway is paused while
        they take their turns, and each page is charged its own node's whole turn and all the time
        after the pause. On each node, the requests come after the failures.
        """
        events = defaultdict[BareNode, list[Callable[[], None]]](list)
        for node, handle in islice(self._unused, failures):
            events[node].append(partial(node.fail, handle))
        for node, handle in islice(self._unused, requests):
            events[node].append(partial(self._ask, node, handle))
        async with self._delays(name, requests):
            first, turns = len(self._asked_at), list[float]()
            self.world.process.send_signal(signal.SIGSTOP)
            try:
                for node, steps in events.items():
                    began, asked = time.time(), len(self._asked_at)
                    for step in steps:
                        step()
                    await until(lambda node=node: node.link.reports.all_sent, pause=0.001)
                    turns += [time.time() - began] * (len(self._asked_at) - asked)
            finally:
                self._asked_at[first:] = [time.time() - turn for turn in turns]
                self.world.process.send_signal(signal.SIGCONT)
        self.show("", f"a node's turn takes {1000 * statistics.median(turns):.0f} ms of that")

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
    rate, steps, burst = options.rate, options.steps, options.burst
    name = f"page, {rate:g}/s at random"
    await bench.pages(name, options.pages, lambda: chance.expovariate(rate), steps)
    await bench.burst(f"page, {burst:,} requests at once", 0, burst)
    fleet.world.telegram.fake.flood = True
    await bench.burst("the same, with the chat's limits", 0, burst)
    await bench.burst(f"request behind {burst:,} failures", burst, 5)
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
    parser.add_argument("--rate", type=float, default=10, help="pages a second")
    parser.add_argument("--steps", type=float, default=50, help="other changes a second")
    parser.add_argument("--pages", type=int, default=300)
    parser.add_argument("--burst", type=int, default=1000)
    parser.add_argument("--idle", type=float, default=15)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # the nodes would each tell of the restart
    if not NATS_SERVER:
        sys.exit("This needs nats-server.")
    with tempfile.TemporaryDirectory() as root:
        os.environ["CODEX_HOME"] = str(Path(root, "codex"))
        async with World(Path(root)) as world:
            fleet = Fleet(world, NATS_SERVER)
            try:
                await measure(fleet, options)
            finally:
                await fleet.close()


if __name__ == "__main__":
    asyncio.run(main())
