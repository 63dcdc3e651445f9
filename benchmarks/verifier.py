"""The verifier's own share of claim-to-verdict, on a large repository with 1,000 tests.

python benchmarks/verifier.py [FILES]
"""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path
from typing import TypeVar

from threadwarden.adapters.verifiers.verifier import Verifier
from threadwarden.supervisor.model.evidence import Checks

FOLDERS, TESTS, ROUNDS = 200, 5, 5  # 5 test files in each folder
T = TypeVar("T")


def build(root: Path, files: int) -> None:
    for n in range(FOLDERS):
        source, tests = root / f"src/part{n}", root / f"tests/part{n}"
        source.mkdir(parents=True)
        tests.mkdir(parents=True)
        for i in range(files // FOLDERS - TESTS):
            (source / f"unit{i}.py").write_text(f"VALUE = {n, i}\n" + "# a line of code\n" * 100)
        for i in range(TESTS):
            (tests / f"test_{n}_{i}.py").write_text(f"def test_it():\n    assert {i + 1}\n")
    commit = "git -c user.name=a -c user.email=a@b.c -c gc.auto=0 commit -qm start"
    subprocess.run(f"git init -q && git add -A && {commit}", shell=True, cwd=root, check=True)


async def timed(work: Awaitable[T]) -> tuple[T, float]:
    began = time.perf_counter()
    return await work, time.perf_counter() - began


async def main(home: Path, files: int) -> None:
    root = home / "project"
    build(root, files)
    await asyncio.sleep(1)  # git rereads files that are as young as its index
    verifier, cwd = Verifier(home / "state", None), str(root)
    checks = Checks((f"{sys.executable} -m pytest -q",), sandbox=False)
    baseline, first = await timed(verifier.baseline(cwd))
    assert baseline
    _, ahead = await timed(verifier.prepare(cwd, checks, baseline))
    times = {"first baseline": [first], "copies, and its run": [ahead]}
    for n in range(ROUNDS):
        times.setdefault("later baseline", []).append((await timed(verifier.baseline(cwd)))[1])
        for i in range(5):
            (root / f"src/part{n}/unit{i}.py").write_text(f"VALUE = {n + i}\n")
        verification, total = await timed(verifier.verify(cwd, checks, baseline))
        assert verification.verdict == "verified", verification
        times.setdefault("the command itself", []).append(verification.runs[0].seconds)
        times.setdefault("source changed", []).append(total - verification.runs[0].seconds)
        verification, total = await timed(verifier.verify(cwd, checks, baseline))
        assert verification.reused
        times.setdefault("reused verification", []).append(total)
    for n in range(3):
        with (root / "tests/part0/test_0_0.py").open("a") as tests:
            tests.write(f"\n\ndef test_more_{n}():\n    assert True\n")
        verification, total = await timed(verifier.verify(cwd, checks, baseline))
        assert verification.verdict == "verified", verification
        times.setdefault("a test added too", []).append(total - verification.runs[0].seconds)
    for name, seconds in times.items():
        median, worst = statistics.median(seconds) * 1000, max(seconds) * 1000
        print(f"{name:26} median {median:5.0f} ms   worst {worst:5.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 10_000))
