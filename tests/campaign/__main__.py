"""The long run: `make campaign`, or `python -m campaign` in `tests`."""

import argparse
import asyncio
import math
import pickle
import shutil
import sys
import tempfile
import time
from pathlib import Path

from campaign import sources
from campaign.chats import CHATS
from campaign.codex_episodes import Codex
from campaign.nodes import Node
from campaign.runner import Plan, run
from campaign.tasks import NodeTasks, Tasks

PARTS = {"codex": Codex, "node": Node, "tasks": Tasks, "node-tasks": NodeTasks, **sources.PARTS}


def table(title, counts):
    print(f"\n{title}")
    for name, count in sorted(counts.items()):
        print(f"{count:7}  {name}")


def main():
    parser = argparse.ArgumentParser(prog="python -m campaign", description="The fault campaign")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=500, help="how many must hit")
    parser.add_argument("--minutes", type=float, default=math.inf, help="or stop after this long")
    parser.add_argument("--threads", type=int, default=6, help="how many play at once")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    chats = {chat.__name__.lower(): chat for chat in CHATS}
    parser.add_argument("--chats", nargs="+", choices=chats, default=chats)
    parser.add_argument("--kinds", nargs="+", help="of fault; by default all")
    parser.add_argument("--sabotage", nargs="+", default=(), metavar="MODULE:FUNCTION")
    parser.add_argument("--release", help="a commit to begin on, and to upgrade from in mid-run")
    options = parser.parse_args()
    root, began = Path(tempfile.mkdtemp(prefix="campaign-")).resolve(), time.monotonic()
    print(f"Seed {options.seed}, in {root}", flush=True)
    plan = Plan(**vars(options) | {"parts": tuple(PARTS[name] for name in options.parts)})
    plan.chats = tuple(chats[name] for name in options.chats)
    outcome = asyncio.run(run(plan, root))
    faults, violations = outcome.ledger.faults, outcome.findings.violations
    table(f"{faults.total()} faults hit in {time.monotonic() - began:.0f} s", faults)
    table("Checked", outcome.findings.counts)
    print(f"\n{len(violations)} violations")
    for promise, what in violations:
        print(f"  {promise}: {what}")
    if violations:
        (root / "ledger.pickle").write_bytes(pickle.dumps(outcome.ledger))
        print(f"The log, the state and the ledger are kept in {root}")
        return 1
    shutil.rmtree(root, ignore_errors=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
