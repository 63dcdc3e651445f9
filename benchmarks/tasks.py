"""A long queue on real Codex, with the bot killed at random moments.

python benchmarks/tasks.py [TASKS [AT_ONCE [KILLS]]]

Every verified task is promoted. It fails if a task is lost, started twice or promoted twice, or if
the base has a commit that no check passed on. It then times how soon a free place is filled.
"""

import asyncio
import os
import random
import re
import sqlite3
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from measuring import idle_share, report

from harness.queue import Night, make_project, writes
from harness.shop import git
from harness.waiting import eventually
from harness.world import World

_TASK = re.compile(r"echo hello > (task\d+)\.txt")
TIMED = 12


class Starts:
    """Stands in for the model's list of requests, and keeps only which threads ran each task."""

    def __init__(self) -> None:
        self.threads = defaultdict[str, set[str]](set)
        self.most_repeats = 0

    def append(self, request: dict) -> None:
        said = [item for item in request["input"] if item.get("role") == "user"]
        for name, times in Counter(_TASK.findall(str(said))).items():
            self.threads[name].add(request["prompt_cache_key"])
            self.most_repeats = max(self.most_repeats, times)


async def promote_all(night: Night, total: int, progress: list[int]) -> None:
    while progress[0] < total:
        with suppress(KeyError, OSError):  # the bot has just been killed
            tasks = (await night.tasks()).values()
            progress[0] = sum(task["state"] == "promoted" for task in tasks)
            if stuck := [task for task in tasks if task["state"] in ("attention", "failed")]:
                raise SystemExit(f"A task needs a person: {stuck[0]}\n{night.world.log()[-2000:]}")
            if ready := [t["id"] for t in tasks if t["state"] == "verified" and not t["promoting"]]:
                await night.world.ask("promote", *ready)
        await asyncio.sleep(2)


async def kill_now_and_then(world: World, total: int, kills: int, progress: list[int]) -> int:
    chance, done = random.Random(1), 0
    while done < kills and progress[0] < total:
        await asyncio.sleep(chance.uniform(0.1, 3))
        if progress[0] >= done * (total - 5) / kills:  # so that they spread over the whole run
            await world.kill()
            await world.start_bot(process=True)
            done += 1
    return done


def audit(world: World, starts: Starts, total: int) -> None:
    commits = git(world.project, "log", "--format=%T %s").splitlines()[:-1]
    landed = Counter(name for line in commits for name in _TASK.findall(line))
    passed = set((world.root / "passed").read_text().split())
    faults = {
        "lost": total - len(landed),
        "started twice": sum(len(threads) > 1 for threads in starts.threads.values()),
        "sent twice to one thread": starts.most_repeats - 1,
        "promoted twice": len(commits) - len(landed),
        "commits that no check passed on": sum(line.split()[0] not in passed for line in commits),
        "worktrees left": len(git(world.project, "worktree", "list").splitlines()) - 1,
        "files changed in the checkout": len(git(world.project, "status", "-s").splitlines()),
    }
    print(*(f"{name}: {number}" for name, number in faults.items()), sep="\n")
    if any(faults.values()):
        raise SystemExit(1)


def gaps(world: World, after: float) -> list[float]:
    """From each verdict to the next task's first message, with its worktree and thread made."""
    with closing(sqlite3.connect(world.state_dir / "state.db")) as db:
        query = "SELECT at FROM journal WHERE event = ? AND at > ? ORDER BY id"
        ends, begins = (
            db.execute(query, (e, after)).fetchall() for e in ("verification", "intervention")
        )
    return [begin - end for (end,), (begin,) in zip(ends, begins[1:], strict=False)]


async def main(total: int = 200, at_once: int = 8, kills: int = 50) -> None:
    with tempfile.TemporaryDirectory() as root:
        os.environ["CODEX_HOME"] = str(Path(root, "codex"))
        async with World(Path(root)) as world:
            night, starts, progress = Night(world), Starts(), [0]
            world.model.requests = starts
            # Where git has the work staged, that is the tree that is about to be promoted.
            check = f"sh check.sh; git write-tree >> {root}/passed"
            rule = night.rule({"start": 1000, "promote": 20, "continue": 5})
            rule["contract"] = {"verify": [check], "sandbox": False}
            make_project(world.project)
            world.codex.configure(sandbox="workspace-write")
            await world.start(watch=[rule], queue={"parallel": at_once}, process=True)
            listed = "\n".join(f"- {writes(f'task{n}.txt')}" for n in range(total))
            began = time.monotonic()
            await world.ask("queue", "add", "shop", "--file", listed, "--no-proof")
            killing = kill_now_and_then(world, total, kills, progress)
            _, killed = await asyncio.gather(promote_all(night, total, progress), killing)
            took = time.monotonic() - began
            print(f"{total} tasks, {at_once} at once, {killed} kills, {took:.0f} s")
            audit(world, starts, total)

            print(f"idle: {100 * await idle_share(world.process.pid, 20):.2f}% of a core")
            world.configure(watch=[rule], queue={"parallel": 1})
            await world.ask("reload")
            since = time.time()
            last = [await night.add(writes(f"timed{n}.txt")) for n in range(TIMED)][-1]

            async def done() -> bool:
                await asyncio.sleep(1)
                return (await night.tasks())[last]["state"] == "verified"

            await eventually(done, patience=300)
            report("a free place is filled", gaps(world, since))


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
