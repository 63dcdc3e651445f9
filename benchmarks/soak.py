"""Three weeks with everything on, by a hurried clock. Linux only, since it reads /proc.

python benchmarks/soak.py [DAYS]

A gateway and a node are the real program, with `keep = "7d"`, and `soak_day.py` is their day. The
first nine days fill the history. It exits 1 if anything still grows in the days after those.
"""

import asyncio
import json
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from measuring import resident_mib
from soak_day import everything_on

from harness.shop import git
from harness.waiting import eventually
from harness.world import World

FILLING = 9  # days
ENDS = 3  # days at each end of the rest, whose medians are compared
# The columns, and how much each may grow in a day. Each machine has 8 threads a day or more.
MAY_GROW = {
    "MiB": 0.25,
    "blocks": 500,  # of Python's memory, for capped caches such as that of Lark's messages
    "files": 0.5,  # open ones, with sockets
    "tasks": 0.5,
    "threads": 0.5,
    "children": 0.1,
    "rows": 5,
    "db KiB": 32,  # what the capped tables add
    "WAL KiB": 32,
    "log B": 50,  # for that day alone, since the service manager rotates it
    "snaps KiB": 4,
    "copies KiB": 4,
    "other KiB": 2,  # the rest of the state folder
    "worktrees": 0.1,
    "branches": 0.1,
    "spool": 0.1,
}
# At 10,000 forgotten threads and 1,000 commands, which takes longer than the soak.
CAPPED = ("remains", "receipts", "inbox")

Sample = dict[str, float]


def kib(path: Path) -> int:
    return sum(file.lstat().st_size for file in (path, *path.rglob("*")) if file.exists()) // 1024


def rows(world: World) -> dict[str, int]:
    with closing(sqlite3.connect(f"file:{world.state_dir}/state.db?mode=ro", uri=True)) as db:
        names = [
            name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type='table'")
        ]
        return {name: db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names}


class Gauge:
    """Measures one machine."""

    def __init__(self, name: str, world: World) -> None:
        self.name, self.world, self.process = name, world, psutil.Process(world.process.pid)
        self.days: list[Sample] = []
        self.kinds: list[Counter[str]] = []  # of objects and rows, to help find a leak
        self._logged = 0

    async def sample(self) -> None:
        world, process, state = self.world, self.process, self.world.state_dir
        (counted := world.root / "counts.json").unlink(missing_ok=True)
        process.send_signal(signal.SIGUSR2)
        await eventually(counted.exists, world.log)
        counts, tables, passing = json.loads(counted.read_text()), rows(world), []
        for _ in range(5):  # the least of several looks leaves out a poll that is under way
            passing.append((process.num_fds(), process.num_threads(), len(process.children(True))))
            await asyncio.sleep(0.13)
        files, threads, children = map(min, zip(*passing, strict=True))
        before, self._logged = self._logged, world.log_file.stat().st_size
        parts = ("state.db", "state.db-wal", "verifier/shadows", "verifier/copies")
        sizes = [kib(state / part) for part in parts]
        measured = (
            *(round(resident_mib(process.pid), 1), counts["blocks"], files, counts["tasks"]),
            *(threads, children, sum(n for name, n in tables.items() if name not in CAPPED)),
            *(*sizes[:2], self._logged - before, *sizes[2:], kib(state) - sum(sizes)),
            len(git(world.project, "worktree", "list").splitlines()) - 1,
            len(git(world.project, "branch").splitlines()) - 1,
            # What is kept for a `restore` goes after a day by the real clock.
            sum(file.parent.suffix != ".kept" for file in state.glob("hooks/*/*")),
        )
        self.days.append(dict(zip(MAY_GROW, measured, strict=True)))
        self.kinds.append(Counter(counts["kinds"] | {f"table {t}": n for t, n in tables.items()}))
        show(len(self.days), self.name, self.days[-1])

    def growth(self) -> Sample:
        """For each day, once the history is full."""
        first, last = self.days[FILLING:][:ENDS], self.days[-ENDS:]
        apart = len(self.days) - FILLING - ENDS
        gain = {
            name: median(day[name] for day in last) - median(day[name] for day in first)
            for name in MAY_GROW
        }
        # A pool that gains a thread takes 2 MiB at once, so the largest step is left out.
        step = max(b["MiB"] - a["MiB"] for a, b in pairwise(self.days[FILLING + 1 : -1]))
        steady = (gain["MiB"] - step) / (apart - 1)
        return {name: by / apart for name, by in gain.items()} | {"MiB": steady}


def show(day: object, machine: str, values: Sample | dict[str, str]) -> None:
    cells = (f"{value:>{max(len(name), 6)}}" for name, value in values.items())
    print(f"{day:>5} {machine:7}", *cells, flush=True)


async def main(days: int = 21) -> int:
    if days < FILLING + 2 * ENDS:
        raise SystemExit(f"It takes at least {FILLING + 2 * ENDS} days to see what levels off.")
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as root:
        async with everything_on(Path(root, "desk")) as soak:
            gauges = [Gauge("gateway", soak.world), Gauge("node", soak.node)]
            show("day", "", {name: name for name in MAY_GROW})
            try:
                for _ in range(days):
                    await soak.play_a_day()
                    await asyncio.sleep(3)  # for Codex to unload the threads
                    await asyncio.gather(*(gauge.sample() for gauge in gauges))
            except Exception as error:
                error.add_note("\n".join(gauge.world.log()[-3000:] for gauge in gauges))
                raise
            faults = [g.world.log() for g in gauges if "Traceback" in g.world.log()]
    for gauge in gauges:
        growth = gauge.growth()
        show("a day", gauge.name, {name: f"{by:+.3g}" for name, by in growth.items()})
        if grown := [name for name, by in growth.items() if by > MAY_GROW[name]]:
            more = (gauge.kinds[-1] - gauge.kinds[FILLING]).most_common(25)
            faults.append(f"The {gauge.name} still grows in {', '.join(grown)}. It gained {more}")
    took = f"{days} days in {(time.monotonic() - began) / 60:.0f} min"
    print(*faults or ["Everything levels off."], took, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*map(int, sys.argv[1:]))))
