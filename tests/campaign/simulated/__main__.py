"""`python -m campaign.simulated` in `tests`."""

import argparse
import sys
import time

from campaign.__main__ import table
from campaign.simulated import run
from campaign.simulated.sabotage import SABOTAGE


def show_progress(night, found):
    print(f"Night {night}: {len(found.violations)} violations", file=sys.stderr, flush=True)
    for promise, what in found.violations:
        print(f"  {promise}: {what}", file=sys.stderr, flush=True)


def main():
    parser = argparse.ArgumentParser(
        prog="python -m campaign.simulated", description="The fault campaign on simulated time"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=2500, help="how many must hit")
    parser.add_argument("--night", type=int, help="replay this night alone, and print its events")
    parser.add_argument("--sabotage", choices=SABOTAGE, help="break a part of the bot on purpose")
    options = parser.parse_args()
    outcome = run(
        options.seed,
        options.faults,
        only_night=options.night,
        sabotage=options.sabotage,
        on_night=show_progress,
    )
    faults, violations = outcome.faults, outcome.findings.violations
    print(f"Seed {options.seed}, digest {outcome.digest.hexdigest()[:16]}")
    table(f"{faults.total()} faults hit in {time.process_time():.0f} s of CPU", faults)
    table("Checked", outcome.findings.counts)
    print(f"\n{len(violations)} violations")
    for promise, what in violations:
        print(f"  {promise}: {what}")
    return int(bool(violations))


if __name__ == "__main__":
    sys.exit(main())
