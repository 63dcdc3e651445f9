"""How real transcripts read, the idle cost of following, and memory on a huge file. Linux only.

python benchmarks/transcripts.py [FOLDER_OF_TRANSCRIPTS] [--idle SECONDS] [--megabytes N]
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from measuring import cpu_seconds, report

from harness import transcripts as t
from harness.waiting import eventually
from harness.world import PROGRAM, World

IDLE_FILES = 50
OLD_FILES = 5000
PEAK = """import atexit, sys
from threadwarden.bot.cli import main
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
main()"""


def readings(folder: Path) -> None:
    for path in sorted(folder.glob("*.jsonl")):
        facts = json.loads(subprocess.check_output([PROGRAM, "inspect", path, "--json"]))
        notes = ["queued"] * facts["queued"] + ["unsupervised"] * (not facts["supervised"])
        print(
            f"{path.name:34}", *(facts[k] for k in ("agent", "turns", "lastTurn", "label")), *notes
        )


def peak(status: str) -> str:
    return f"{int(status.partition('VmHWM:')[2].split()[0]) / 1024:.1f} MiB"


async def idle(world: World, name: str, seconds: float) -> None:
    await asyncio.sleep(3)
    before = cpu_seconds(world.process.pid)
    await asyncio.sleep(seconds)
    print(f"{name:34} {(cpu_seconds(world.process.pid) - before) / seconds:.3%} of a core")


def fill(logs: Path, cwd: Path) -> None:
    for number in range(OLD_FILES):
        path = logs / str(number % 12) / str(number % 365) / f"old-{number}.jsonl"
        os.utime(t.append(path, t.meta(f"old-{number}", cwd)), (0, 0))
    for folder, _, _ in os.walk(logs):
        os.utime(folder, (0, 0))
    for number in range(IDLE_FILES):
        turn = t.started("a") if number % 2 else t.codex_turn("a", "Done.")
        t.append(logs / "today" / f"{number}.jsonl", t.meta(f"idle-{number}", cwd), *turn)


def write_huge(path: Path, cwd: Path, megabytes: int) -> None:
    work = t.lines(t.ran("make", "x" * 4000) * 20, t.LONG_AGO)
    with t.append(path, t.meta("huge", cwd)).open("a") as file:
        while (turn := file.tell()) < megabytes * 10**6:
            file.write(
                t.lines(t.started(f"t{turn}")) + work + t.lines(t.completed(f"t{turn}", "Ok"))
            )
    t.append(path, *t.codex_turn("last", "The end of the huge file."))


async def huge(world: World, logs: Path, megabytes: int) -> None:
    path, status = world.root / "huge.jsonl", Path(f"/proc/{world.process.pid}/status")
    await asyncio.to_thread(write_huge, path, world.project, megabytes)
    began = time.perf_counter()
    command = [sys.executable, "-c", PEAK, "inspect", path]
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
    print(f"inspect, {megabytes} MB: {time.perf_counter() - began:.1f} s, peak {peak(done.stderr)}")

    before, began, delays = peak(status.read_text()), time.perf_counter(), []
    path.rename(logs / path.name)

    async def read() -> bool:
        asked_at = time.perf_counter()
        await world.ask("show", "t1")
        delays.append(time.perf_counter() - asked_at)
        return bool(world.telegram.unexpected)

    await eventually(read, patience=300)
    await world.telegram.expect("The end of the huge file.")
    took, after = time.perf_counter() - began, peak(status.read_text())
    print(f"following it: paged after {took:.1f} s, peak {before} before and {after} after")
    report("a command meanwhile", delays)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--idle", type=float, default=60)
    parser.add_argument("--megabytes", type=int, default=500)
    options = parser.parse_args()
    if options.folder:
        readings(options.folder)
    with tempfile.TemporaryDirectory() as root:
        os.environ["CODEX_HOME"] = str(Path(root, "codex"))
        async with World(Path(root)) as world:
            fill(logs := world.root / "logs", world.project)
            await world.start(process=True, transcripts={"paths": logs})

            async def all_found() -> bool:
                return len((await world.ask("status"))["threads"]) == IDLE_FILES

            await eventually(all_found)
            await idle(world, f"idle, {IDLE_FILES} files and {OLD_FILES} old", options.idle)
            await huge(world, logs, options.megabytes)


if __name__ == "__main__":
    asyncio.run(main())
