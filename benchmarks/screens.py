"""What it costs to follow tmux panes. Linux only, since it needs the time of ended children.

python benchmarks/screens.py [--seconds N]
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from harness.waiting import eventually
from harness.world import World

PANES, BUSY = 50, 10
SCREEN = "seq -f 'Line %g of what the agent has said so far' 200"
IDLE = f"{SCREEN}; printf '> '; exec -a aider sleep 9999"
SPIN = "while sleep 0.5; do printf '\\r⠋ Thinking %s' $((n += 1)); done"
SPINS = f"{SCREEN}; ({SPIN}) & exec -a aider sleep 9999"


async def measure(name: str, pids: dict[str, int], seconds: float) -> None:
    def used() -> dict[str, float]:
        return {part: sum(psutil.Process(pid).cpu_times()[:4]) for part, pid in pids.items()}

    await asyncio.sleep(5)
    before, began = used(), time.monotonic()
    await asyncio.sleep(seconds)
    elapsed = time.monotonic() - began
    shares = {part: 100 * (now - before[part]) / elapsed for part, now in used().items()}
    parts = ", ".join(f"{part} {share:.2f}%" for part, share in shares.items())
    print(f"{name:28} {sum(shares.values()):.2f}% of a core ({parts})")


async def main(root: Path, seconds: float) -> None:
    def tmux(*arguments: str | Path) -> str:
        command = ["tmux", "-u", "-f", os.devnull, "-S", root / "tmux", *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    async with World(root) as world:

        async def follow(script: str, count: int, state: str) -> None:
            async def all_seen() -> bool:
                threads = (await world.ask("status"))["threads"]
                return sum(thread["state"] == state for thread in threads) == count

            size = ("-x", "160", "-y", "50")
            for _ in range(count):
                tmux("new-session", "-d", *size, "-c", world.project, "bash", "-c", script)
            await eventually(all_seen)

        await world.start(process=True, tmux={"socket": root / "tmux"})
        try:
            await follow(IDLE, PANES, "idle")
            server = int(tmux("display-message", "-p", "#{pid}"))
            pids = {"bot and its children": world.process.pid, "tmux server": server}
            await measure(f"{PANES} idle panes", pids, seconds)
            await follow(SPINS, BUSY, "progressing")
            await measure(f"and {BUSY} with a spinner", pids, seconds)
        finally:
            tmux("kill-server")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CODEX_HOME"] = f"{folder}/codex"
        asyncio.run(main(Path(folder), parser.parse_args().seconds))
