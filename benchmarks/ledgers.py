"""`coverage` at and past its limits, and `mine` on a long journal, each as a whole process.

python benchmarks/ledgers.py
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice, product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from harness.journals import EVERY_FRICTION, write_journal
from harness.ledgers import claim, ledger

PROGRAM = Path(sys.executable).with_name("threadwarden")
ROWS = 100_000


def measure(name: str, code: int, *arguments: object) -> None:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    walls, cpus = [], []
    for _ in range(5):
        began, used = time.perf_counter(), cpu()
        done = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True)
        walls.append(time.perf_counter() - began)
        cpus.append(cpu() - used)
        assert done.returncode == code, done.stderr
    print(f"{name}: {statistics.median(walls):.2f} s, {statistics.median(cpus):.2f} s of CPU")


def names(count: int) -> list[str]:
    return [f"n{number}" for number in range(count)]


def coverage(file: Path) -> None:
    items, dimensions = names(2048), ["a", "b"]
    few = [claim("bounded_matrix", items[:256], dimensions, name) for name in names(127)]
    full = ledger(items, dimensions, claims=[claim("full_matrix", items, dimensions), *few])
    for check in full["checks"]:
        check["evidence_refs"] = [f"reference-{number}" for number in range(16)]

    items, dimensions = names(128), names(32)
    many = [claim("full_matrix", items, dimensions, name) for name in names(128)]
    gaps = dict.fromkeys(islice(product(items, dimensions), 1, None))
    for name, code, text in (
        ("At the limits", 0, json.dumps(full).ljust(2_000_000)),
        (
            "128 claims that each miss 4,095 pairs",
            1,
            json.dumps(ledger(items, dimensions, gaps, claims=many)),
        ),
        ("One item too many", 2, json.dumps(ledger(names(2049), ["a"]))),
        ("One byte too many", 2, json.dumps(full).ljust(2_000_001)),
    ):
        file.write_text(text)
        measure(name, code, "coverage", file)


def mining(folder: Path) -> None:
    rows = enumerate(islice(cycle(EVERY_FRICTION), ROWS))
    write_journal(folder / "state", [(f"t{number // 50}", *row) for number, row in rows])
    for name in names(200):
        (skill := folder / "skills" / name).mkdir(parents=True)
        (skill / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Run tests.\n---\n")
    (folder / "config.toml").write_text('state_dir = "state"')
    os.environ.update(dict.fromkeys(("HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"), str(folder)))
    measure(f"Mining {ROWS:,} rows", 0, "--config", folder / "config.toml", "mine")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        coverage(Path(scratch) / "ledger.json")
        mining(Path(scratch))
