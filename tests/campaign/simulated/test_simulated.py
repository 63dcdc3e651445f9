"""A short run keeps the promises and replays, and one on a sabotaged bot is caught."""

import os
import subprocess
import sys

import pytest
from campaign.simulated import run
from campaign.simulated.sabotage import SABOTAGE


def test_the_promises_hold_and_another_process_replays_the_run(pytestconfig):
    outcome = run(seed=1, faults=50)

    assert outcome.findings.violations == []
    assert outcome.faults.total() >= 50 and outcome.findings.counts["pages in the chats"] >= 10
    replay = subprocess.run(
        [sys.executable, "-m", "campaign.simulated", "--seed", "1", "--faults", "50"],
        cwd=pytestconfig.rootpath / "tests",
        env=os.environ | {"PYTHONHASHSEED": "7"},
        capture_output=True,
        text=True,
    )
    assert f"digest {outcome.digest.hexdigest()[:16]}" in replay.stdout, replay.stderr


@pytest.mark.parametrize(
    ("sabotage", "fault", "hits"),
    [
        ("outbox-repeats-unmarked", "chat stores, then 5xx", 5),
        ("reservation-is-sent-again", "kill after a send", 1),
        ("anyone-may-command", "command is redelivered", 30),
        ("verifier-is-ignored", "event is repeated", 20),
        ("restore-takes-no-care", "restore", 1),
    ],
)
def test_a_sabotaged_part_is_caught(sabotage, fault, hits):
    """Any change to the bot deals the chances anew, so no one seed is relied on."""
    runs = (run(seed, hits, sabotage=sabotage, kinds=[fault]) for seed in range(1, 30))

    assert any(SABOTAGE[sabotage][-1] in outcome.findings.broken for outcome in runs)
