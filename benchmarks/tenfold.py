"""What ten times the usual input costs: threads, history, a queue and a diff. `scale.py` runs it.

Memory is what the input adds to the peak, and times are CPU times.
"""

import asyncio
import os
import tempfile
import tracemalloc
from collections.abc import Awaitable
from pathlib import Path

from measured_bot import Bench, approval, bench, one_day
from measuring import cpu_seconds, peak_mib

from threadwarden.adapters.verifiers.verifier import Verifier

from harness.queue import make_project

Costs = dict[str, float]  # by a name that ends with the unit

DAYS = 5
PAGES = 20
LINES = 200  # in each file of the diff


async def cpu_ms(on: Bench, work: Awaitable[object]) -> float:
    before = cpu_seconds(on.bot.pid)
    await work
    return 1000 * (cpu_seconds(on.bot.pid) - before)


async def warm_up(on: Bench) -> float:
    """Loads what is loaded late, and returns the peak so far."""
    await (thread := on.thread("first")).begin_turn()
    await approval(on, thread)
    for verb in ("status", "summary", "queue"):
        await on.ask(verb)
    return peak_mib(on.bot.pid)


async def reports(on: Bench, *verbs: str) -> Costs:
    async def pages() -> None:
        for _ in range(PAGES):
            await approval(on, next(iter(on.codex.threads.values())))

    costs = {"a page and its edit, ms": await cpu_ms(on, pages()) / PAGES}
    return costs | {f"`{verb}`, ms": await cpu_ms(on, on.ask(verb)) for verb in verbs}


async def threads(size: int) -> Costs:
    async def begin() -> None:
        for number in range(size):
            await on.thread(f"work-{number}").begin_turn()

    async with bench(excerpts=True) as on:
        empty = await warm_up(on)
        costs = {"taking them in, ms": await cpu_ms(on, begin())}
        costs |= await reports(on, "status", "summary")
        return costs | {"memory, MiB": peak_mib(on.bot.pid) - empty}


async def history(size: int) -> Costs:
    async def live() -> None:
        for _ in range(DAYS):
            await one_day(on, size // DAYS)

    async with bench(excerpts=True) as on:
        empty = await warm_up(on)
        costs = {"following them, ms": await cpu_ms(on, live())}
        costs |= await reports(on, "status", "summary", "reload")
        return costs | {"memory, MiB": peak_mib(on.bot.pid) - empty}


async def queue(size: int) -> Costs:
    """With no grant to start, every task waits. Dropping one reschedules the rest."""
    contract = {"verify": ["sh check.sh"], "sandbox": False}
    checklist = [f"- [ ] Add the report number {number}" for number in range(size)]

    async def settled(*words: str) -> None:
        await on.ask(*words)
        await on.ask("status", "t1")  # the scheduler has had its turn
        await on.all_sent()

    async def add() -> None:
        for first in range(0, size, 50):
            await settled("queue", "add", "shop", "\n".join(checklist[first : first + 50]))

    async with bench(excerpts=True, name="shop", contract=contract) as on:
        (on.root / "shop").mkdir()
        make_project(on.root / "shop")
        empty = await warm_up(on)
        costs = {"adding them, 50 at a time, ms": await cpu_ms(on, add())}
        costs["dropping one, ms"] = await cpu_ms(on, settled("queue", "drop", "q2"))
        costs |= await reports(on, "queue", "summary")
        return costs | {"memory, MiB": peak_mib(on.bot.pid) - empty}


async def diff(size: int) -> Costs:
    """The time includes git's, and the memory does not."""

    def write(word: str) -> None:
        for number in range(size):
            lines = (f"{word}_{line} = {number}\n" for line in range(LINES))
            (project / f"part_{number}.py").write_text("".join(lines))

    with tempfile.TemporaryDirectory() as folder:
        (project := Path(folder, "shop")).mkdir()
        write("old")
        await asyncio.to_thread(make_project, project)
        verifier = Verifier(Path(folder, "verifier"), None)
        baseline = await verifier.baseline(str(project))
        assert baseline
        write("new")
        began = sum(os.times()[:4])
        patch = await verifier.patch(str(project), baseline.tree)
        taken = sum(os.times()[:4]) - began
        assert patch and patch.files == size
        tracemalloc.start()
        await verifier.patch(str(project), baseline.tree)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return {"making the patch, ms": 1000 * taken, "memory, MiB": peak / 2**20}


async def ten_times(usual: int) -> None:
    print("\n| Input | What | Usual | Ten times | Ratio |\n| --- | --- | ---: | ---: | ---: |")
    for name, measure, size in (
        ("threads in a turn", threads, usual),
        ("ended threads", history, 3 * usual),
        ("waiting tasks", queue, usual),
        ("changed files", diff, usual),
    ):
        small, large = await measure(size), await measure(10 * size)
        for what, cost in small.items():
            ratio = f"{large[what] / cost:.1f}" if cost else ""
            print(f"| {size} {name} | {what} | {cost:.1f} | {large[what]:.1f} | {ratio} |")
