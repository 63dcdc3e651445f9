"""Few against many threads, then a long history. Linux only, since it reads /proc.

python benchmarks/scale.py [--threads 100 1000] [--events 300] [--transitions 100000] [--days 50]

The bot is its own process, with `after = "0s"` and `keep = "7d"`. It follows a stand-in for
Codex's app-server through the real adapter, and pages the Telegram stand-in.
"""

import argparse
import asyncio
import os
import random
import signal
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from app_server import AppServer, Thread
from measuring import cpu_seconds, p99, resident_mib

from threadwarden.adapters.agents.codex.endpoint import default_socket

from harness.world import toml
from standins.fake_telegram import OPERATOR, FakeTelegram

AT_ONCE = 50  # threads
IN_A_LIFE = 5  # transitions
PAGING = 4  # one thread in so many, since a flood of pages is paced to a few messages a second
CHECKPOINTS = 10
ROUNDS = 10


async def until(condition: Callable[[], object], pause: float = 0.002) -> None:
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(pause)


@dataclass
class Bench:
    root: Path
    codex: AppServer
    chat: FakeTelegram
    bot: asyncio.subprocess.Process

    def number(self, query: str) -> int:
        with closing(sqlite3.connect(f"file:{self.root}/state/state.db?mode=ro", uri=True)) as db:
            return db.execute(query).fetchone()[0]

    def thread(self, name: str) -> Thread:
        return Thread(self.codex, self.root / "shop", name)

    async def all_sent(self) -> None:
        unsent = "SELECT count(*) FROM outbox WHERE shown < revision"
        await until(lambda: not self.number(unsent), pause=0.02)


@asynccontextmanager
async def bench(excerpts: bool) -> AsyncIterator[Bench]:
    async with AsyncExitStack() as stack:
        root, codex = Path(stack.enter_context(tempfile.TemporaryDirectory())), AppServer()
        chat = await stack.enter_async_context(FakeTelegram(flood=False))
        await stack.enter_async_context(codex.listening(default_socket(root / "codex")))
        api_url = chat.base_url.removesuffix("/bot")
        settings = {
            "state_dir": root / "state",
            "telegram": {"chat_id": OPERATOR, "excerpts": excerpts, "api_url": api_url},
            "paging": {"after": "0s", "stall": "1h"},
            "history": {"keep": "7d"},
            "watch": [{"cwd": root / "shop", "allow": {"answer": 20, "continue": 10}}],
        }
        config, log = root / "config.toml", root / "bot.log"
        config.write_text("".join(f"{key} = {toml(value)}\n" for key, value in settings.items()))
        env = {"CODEX_HOME": str(root / "codex"), "TELEGRAM_BOT_TOKEN": chat.token}
        bot = await asyncio.create_subprocess_exec(
            *(sys.executable, Path(__file__).with_name("hurried.py"), "run"),
            env=os.environ | env | {"THREADWARDEN_CONFIG": str(config)},
            stdin=asyncio.subprocess.DEVNULL,
            stderr=stack.enter_context(log.open("wb")),
        )
        try:
            await until(lambda: "gateway:local: attached" in log.read_text(), pause=0.1)
            yield Bench(root, codex, chat, bot)
        finally:
            if bot.returncode is None:
                bot.terminate()
            if await bot.wait() or "Traceback" in log.read_text():
                raise SystemExit(log.read_text())


async def approval(on: Bench, thread: Thread) -> float:
    """A request is paged and answered, and its page edited. Returns the page's delay."""
    messages, asked_at = on.chat.messages, time.time()
    await thread.ask("git push origin fix-cart")
    await until(lambda: messages)
    await thread.answer_at_keyboard()
    await until(lambda: messages[0]["edits"])
    return messages.pop()["at"] - asked_at


async def few_against_many(sizes: list[int], events: int) -> None:
    """All threads are in a turn. The bots take turns, so that a busy moment slows them alike."""
    chance = random.Random(0)
    async with AsyncExitStack() as stack:
        benches = [await stack.enter_async_context(bench(excerpts=True)) for _ in sizes]
        delays: list[list[float]] = [[] for _ in sizes]
        empty = resident_mib(benches[0].bot.pid)
        for on, size in zip(benches, sizes, strict=True):
            for number in range(size):
                await on.thread(f"work-{number}").begin_turn()
            await approval(on, next(iter(on.codex.threads.values())))  # loads what is loaded late
        before = [cpu_seconds(on.bot.pid) for on in benches]
        for _ in range(ROUNDS):
            for on, taken in zip(benches, delays, strict=True):
                threads = chance.choices(list(on.codex.threads.values()), k=events // ROUNDS)
                taken += [await approval(on, thread) for thread in threads]
        print(f"With no thread: {empty:.1f} MiB")
        print("threads  CPU for a page and its edit  median delay  p99 delay    memory")
        for on, size, taken, began in zip(benches, sizes, delays, before, strict=True):
            cpu = (cpu_seconds(on.bot.pid) - began) / len(taken)
            print(
                f"{size:7} {1000 * cpu:25.2f} ms {1000 * statistics.median(taken):10.1f} ms"
                f" {1000 * p99(taken):7.1f} ms {resident_mib(on.bot.pid):5.1f} MiB"
            )


async def one_day(on: Bench, threads: int) -> None:
    async def live(number: int) -> None:
        thread = on.thread(f"run-{number}")
        await thread.begin_turn()
        if number % PAGING == 0:
            await thread.ask("git push origin fix-cart")
            await thread.answer_at_keyboard()
            await thread.end_turn()
        else:
            await thread.end_turn("interrupted")
            await thread.begin_turn()
            await thread.end_turn("interrupted")
        await thread.unload()

    on.bot.send_signal(signal.SIGUSR1)
    for first in range(0, threads, AT_ONCE):
        await asyncio.gather(*map(live, range(first, min(threads, first + AT_ONCE))))
    await on.all_sent()
    pages = [
        message["text"]
        for message in on.chat.messages
        if " running · " not in message["text"] and "Summary" not in message["text"]
    ]
    told, due = sum(page.count("ended its turn") for page in pages), len(range(0, threads, PAGING))
    if told != due:
        raise SystemExit(f"{told} endings were paged, not {due}")
    on.chat.messages.clear()
    on.chat.calls.clear()


async def long_history(transitions: int, days: int) -> None:
    async with bench(excerpts=False) as on:
        print("\nday  transitions  threads  forgotten     memory    database  CPU for a transition")
        cpu, done = cpu_seconds(on.bot.pid), 0
        for day in range(1, days + 1):
            await one_day(on, -(-transitions // (days * IN_A_LIFE)))
            if day % max(1, days // CHECKPOINTS) and day < days:
                continue
            each = (cpu_seconds(on.bot.pid) - cpu) / (on.codex.transitions - done)
            cpu, done = cpu_seconds(on.bot.pid), on.codex.transitions
            size = on.number("PRAGMA page_count") * on.number("PRAGMA page_size") / 2**20
            kept, gone = (on.number(f"SELECT count(*) FROM {t}") for t in ("watches", "remains"))
            print(
                f"{day:3} {done:12} {kept:8} {gone:10} {resident_mib(on.bot.pid):6.1f} MiB"
                f" {size:7.1f} MiB {1000 * each:18.2f} ms",
                flush=True,
            )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--events", type=int, default=300, help="0 skips the first part")
    parser.add_argument("--transitions", type=int, default=100_000, help="0 skips the second")
    parser.add_argument("--days", type=int, default=50)
    options = parser.parse_args()
    if options.events:
        await few_against_many(options.threads, max(ROUNDS, options.events))
    if options.transitions:
        await long_history(options.transitions, options.days)


if __name__ == "__main__":
    asyncio.run(main())
