"""What two storms make of each chat, with its rate limits on: messages, sounds, edits, and the
delay of an approval that is raised meanwhile. The gateway and NATS are the real programs.

python benchmarks/storm.py [--chats NAME...] [--threads N] [--seconds S] [--pages N] [--read]
"""

import argparse
import asyncio
import logging
import os
import sqlite3
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from threadwarden.supervisor.model.enums import Failure, TurnStatus
from threadwarden.supervisor.model.watch import Turn

from harness.chats import ChatView, Message
from harness.fleet import NATS_SERVER, Fleet
from harness.nodes import BareNode
from harness.world import World
from standins.fake_telegram import GROUP

CHATS = ("telegram", "group", "slack", "lark")
NODES = 4
PATIENCE = 300
ERROR = "unexpected status 503: The server is overloaded. Please try again later."


def end_turn(node: BareNode, handle: str, failure: Failure | None) -> None:
    with node.step(handle) as step:
        turn = step.watch.turn
        turn.status = TurnStatus.FAILED if failure else TurnStatus.COMPLETED
        turn.failure, turn.ended_at = failure, step.now
        turn.last_words = ERROR if failure else "That is done."


def begin_turn(node: BareNode, handle: str) -> None:
    with node.step(handle) as step:
        step.watch.turn = Turn(f"{step.watch.turn_id}+")


class Storm:
    def __init__(self, world: World, chat: ChatView, name: str, read: bool) -> None:
        self.world, self.chat, self.name, self.read = world, chat, name, read
        self.delay: float | None = None

    @property
    def edits(self) -> int:
        return sum(call["method"] == self.chat.edit_method for call in self.chat.fake.calls)

    async def quiet(self) -> None:
        """Waits until the chat has had all that there is, for three seconds on end."""
        calm, query = 0, "SELECT 1 FROM outbox WHERE shown < revision"
        async with asyncio.timeout(PATIENCE):
            while calm < 6:
                await asyncio.sleep(0.5)
                with closing(sqlite3.connect(self.world.state_dir / "state.db")) as db:
                    calm = 0 if db.execute(query).fetchone() else calm + 1

    async def approval(self, node: BareNode, handle: str) -> None:
        asked, mark = time.time(), f"deploy-{time.monotonic_ns()}"
        node.ask(handle, f"./{mark}")
        self.delay = (await self.chat.expect(mark)).record["at"] - asked

    async def measure(self, what: str, storm: Callable[[], Awaitable[None]]) -> None:
        records, self.delay = self.chat.fake.messages, None
        earlier, edits = len(records), self.edits
        await storm()
        await self.quiet()
        fresh, edits = records[earlier:], self.edits - edits
        sounds = sum(bool(r["pings"]) if "silent" not in r else not r["silent"] for r in fresh)
        delay = "" if self.delay is None else f"{self.delay:.2f} s"
        print(f"| {self.name} | {what} | {len(fresh)} | {sounds} | {edits} | {delay} |", flush=True)
        for message in (Message(self.chat, r) for r in fresh or records[-3:] if self.read):
            print(f"\n{message.text}\n{message.all_buttons}\n")


async def storms(fleet: Fleet, name: str, options: argparse.Namespace) -> None:
    world = fleet.world
    chat = await world.chat("telegram" if name == "group" else name)
    if name == "group":
        chat.chat_id = GROUP
    table = {"url": fleet.url, "ca": "fleet/ca.pem", "silence": "1h"}
    world.configure(chat, fleet=table, paging={"stall": "1d", "remind": "1d"})
    names = [f"host-{number}" for number in range(NODES + 1)]
    fleet.enrol(*names)
    await fleet.start_broker()
    await fleet.start_gateway(process=True)
    laptop, *nodes = [fleet.bare_node(name) for name in names]
    for node, node_name in zip((laptop, *nodes), names, strict=True):
        node.start()
        node.engine.store.db.execute("PRAGMA synchronous = OFF")  # they share one event loop
        await chat.expect(f"node {node_name} asks to share")
        await world.ask("nodes", "approve", node_name)
    threads = [
        (node := nodes[number % NODES], node.thread(f"task {number}"))
        for number in range(options.threads)
    ]
    asking, old = (
        laptop.thread("release"),
        [laptop.thread(f"old {n}") for n in range(options.pages)],
    )
    storm = Storm(world, chat, name, options.read)
    await storm.quiet()
    chat.fake.flood = True

    async def over_time(change: Callable[[BareNode, str], None]) -> None:
        began = time.monotonic()
        for number, thread in enumerate(threads):
            await asyncio.sleep(began + number * options.seconds / len(threads) - time.monotonic())
            change(*thread)

    async def outage() -> None:
        failing = asyncio.create_task(over_time(lambda *at: end_turn(*at, Failure.SERVER)))
        await asyncio.sleep(options.seconds / 2)
        await storm.approval(laptop, asking)
        await failing

    async def late_node() -> None:
        await laptop.stop()
        laptop.open()
        with laptop.engine.store.db.transaction():
            for number, handle in enumerate(old):  # a third each: ended, asking, and over by now
                end_turn(laptop, handle, None) if number % 3 == 0 else laptop.ask(handle, "make")
                if number % 3 == 2:
                    laptop.answer_at_keyboard(handle)
        before = len(chat.fake.messages)
        laptop.start()
        while len(chat.fake.messages) < before + 3:  # the worst moment: the chat's burst is spent
            await asyncio.sleep(0.01)
        await storm.approval(*threads[0])

    await storm.measure(f"{len(threads):,} threads fail in {options.seconds:g} s", outage)
    await storm.measure("They recover", lambda: over_time(begin_turn))
    await storm.measure(f"A node returns with {len(old)} pages", late_node)
    assert "Traceback" not in world.log(), world.log()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", nargs="+", choices=CHATS, default=CHATS)
    parser.add_argument("--threads", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--pages", type=int, default=300)
    parser.add_argument("--read", action="store_true", help="print the messages too")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    if not NATS_SERVER:
        sys.exit("This needs nats-server.")
    print("| Chat | Storm | Messages | Sounds | Edits | The approval's delay |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in options.chats:
        with tempfile.TemporaryDirectory() as root:
            os.environ["CODEX_HOME"] = str(Path(root, "codex"))
            async with World(Path(root)) as world:
                fleet = Fleet(world, NATS_SERVER)
                try:
                    await storms(fleet, name, options)
                finally:
                    await fleet.close()


if __name__ == "__main__":
    asyncio.run(main())
