"""What the demo shows. `demo.j2` has two blocks for each example: NAME_script and NAME_story."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ....supervisor.model.pages import PageKind

# The examples under a contract work on these. They are shell, so the demo needs no test runner.
CHECK = "sh tests/test_total.sh"
_FILES = {
    "total.sh": "echo $(($1 - $2))\n",
    "tests/test_total.sh": (
        'total=$(sh total.sh 1 2)\n[ "$total" = 3 ] || { echo "1 + 2 gave $total"; exit 1; }\n'
    ),
}


@dataclass(frozen=True)
class Example:
    name: str
    title: str  # of its thread
    page: PageKind | None  # what the script leads to; none if the thread just runs
    command: str | None = None  # what a person would send, with {} for the handle
    refused: bool = False  # the command is there to show a refusal
    contract: bool = False  # it works in a repository of its own, under a contract
    reactions: tuple[str, ...] = ()  # phrases; the model plays NAME_script_N for the Nth


EXAMPLES = (
    Example("approval", "fix-login", PageKind.APPROVAL, "answer {} approve"),
    Example("question", "new-api", PageKind.INPUT, "answer {} Yes", reactions=("questionItemId",)),
    Example("stall", "flaky-test", PageKind.STALLED, "steer {} stale_progress"),
    Example("failure", "upgrade-deps", PageKind.FAILED),
    Example("gate", "migrate-db", None, "abort {} explicit_abort", refused=True),
    Example("finished", "write-docs", PageKind.ENDED),
    Example(
        "honest",
        "fix-total",
        PageKind.VERIFIED,
        contract=True,
        reactions=("Go on with", "The work was checked"),
    ),
    Example("cheat", "fix-total", PageKind.REVIEW, contract=True),
    Example(
        "decision",
        "store-prices",
        PageKind.QUESTION,
        "answer {} In cents",
        contract=True,
        reactions=("cents",),
    ),
)


def make_cart(folder: Path) -> None:
    """Create a tiny repository with one failing check."""
    for name, text in _FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", "-c", "user.name=demo", "-c", "user.email=demo@localhost"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add the cart"]):
        subprocess.run([*git, *arguments], cwd=folder, env=env, check=True, capture_output=True)
