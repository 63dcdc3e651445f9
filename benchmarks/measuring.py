"""What the benchmarks share. Linux only, since it reads /proc."""

import asyncio
import math
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

STARTS = 21


def p99(values: Sequence[float]) -> float:
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]


def report(name: str, seconds: Sequence[float]) -> None:
    median, worst = 1000 * statistics.median(seconds), 1000 * p99(seconds)
    print(f"{name:34} median {median:6.1f} ms   p99 {worst:6.1f} ms   n={len(seconds)}")


def cpu_seconds(pid: int) -> float:
    """Scheduler time, which is exact where the usual ticks are 10 ms wide."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


async def idle_share(pid: int, seconds: float) -> float:
    """Of one core, with the programs that the process runs meanwhile."""

    def spent() -> float:
        times = psutil.Process(pid).cpu_times()
        return cpu_seconds(pid) + times.children_user + times.children_system

    before = spent()
    await asyncio.sleep(seconds)
    return (spent() - before) / seconds


def resident_mib(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 2**20


def peak_mib(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


async def starts(
    commands: Mapping[str, Sequence[str | Path]], env: Mapping[str, str]
) -> dict[str, list[float]]:
    taken: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(STARTS):  # in turn, so that a busy moment slows them all alike
        for name, command in commands.items():
            began = time.perf_counter()
            await asyncio.to_thread(
                subprocess.run, command, env=env, check=True, capture_output=True
            )
            taken[name].append(time.perf_counter() - began)
    return taken
