"""Few against many threads, a long history, and ten times each input. It needs Linux's /proc.

python benchmarks/scale.py [--threads 100 1000] [--events 300] [--transitions 100000] [--days 50]
                           [--usual 100]
"""

import argparse
import asyncio
import random
import statistics
from contextlib import AsyncExitStack

from measured_bot import IN_A_LIFE, approval, bench, one_day
from measuring import cpu_seconds, p99, resident_mib
from tenfold import ten_times

CHECKPOINTS = 10
ROUNDS = 10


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
            for verb in ("summary", "status"):
                await on.ask(verb)
            print(
                f"{size:7} {1000 * cpu:25.2f} ms {1000 * statistics.median(taken):10.1f} ms"
                f" {1000 * p99(taken):7.1f} ms {resident_mib(on.bot.pid):5.1f} MiB"
            )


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
    parser.add_argument("--usual", type=int, default=100, help="0 skips the third")
    options = parser.parse_args()
    if options.events:
        await few_against_many(options.threads, max(ROUNDS, options.events))
    if options.transitions:
        await long_history(options.transitions, options.days)
    if options.usual:
        await ten_times(options.usual)


if __name__ == "__main__":
    asyncio.run(main())
