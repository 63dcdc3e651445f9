"""The long run: `make campaign`, or `python -m campaign` in `tests`."""

import argparse
import asyncio
import pickle
import shutil
import sys
import tempfile
import time
from pathlib import Path

from campaign.runner import Plan, run


def table(title, counts):
    print(f"\n{title}")
    for name, count in sorted(counts.items()):
        print(f"{count:7}  {name}")


def main():
    parser = argparse.ArgumentParser(prog="python -m campaign", description="The fault campaign")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=500, help="how many must hit")
    options = parser.parse_args()
    root, began = Path(tempfile.mkdtemp(prefix="campaign-")).resolve(), time.monotonic()
    print(f"Seed {options.seed}, in {root}", flush=True)
    outcome = asyncio.run(run(Plan(options.seed, options.faults), root))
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
