"""The demo's project and tasks. `demo.j2` has NAME_task, NAME_story and NAME_script for each."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ....supervisor.model.pages import PageKind

# The project is shell, so that the demo needs no test runner.
CHECK = "sh tests/run.sh"
_FILES = {
    "total.sh": "echo $(($1 + $2))\n",
    "tests/run.sh": "for test in tests/test_*.sh; do sh $test || exit 1; done\n",
    "tests/test_total.sh": '[ "$(sh total.sh 1 2)" = 3 ]\n',
}
# The bot commits with the user's own settings, which may ask for a key.
_SETTINGS = {"user.name": "demo", "user.email": "demo@localhost", "commit.gpgSign": "false"}


@dataclass(frozen=True)
class Example:
    name: str
    options: str = ""  # of `queue add`
    asks: PageKind | None = None  # the page that it waits at
    answer: str = ""
    then: str | None = None  # the model plays NAME_script_2 for the next message with this phrase


EXAMPLES = (
    Example("vat", asks=PageKind.APPROVAL, answer="approve", then="The work was checked"),
    Example("discount", asks=PageKind.QUESTION, answer="Down", then=""),
    Example("tidy", "--no-proof"),
)


def git(folder: Path, *arguments: str) -> str:
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", *arguments]
    return subprocess.check_output(command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True)


def make_shop(folder: Path) -> None:
    for name, text in _FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init")
    git(folder, "symbolic-ref", "HEAD", "refs/heads/main")
    for setting in _SETTINGS.items():
        git(folder, "config", *setting)
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start the shop")
