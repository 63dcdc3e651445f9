"""A tiny repository with one failing check, for the scenes under a contract."""

import os
import subprocess
from pathlib import Path

# A shell script, so that the demo needs no test runner.
CHECK = "sh tests/test_total.sh"
FILES = {
    "total.sh": "echo $(($1 - $2))\n",
    "tests/test_total.sh": (
        'total=$(sh total.sh 1 2)\n[ "$total" = 3 ] || { echo "1 + 2 gave $total"; exit 1; }\n'
    ),
}


def make_cart(folder: Path) -> None:
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", "-c", "user.name=demo", "-c", "user.email=demo@localhost"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add the cart"]):
        subprocess.run([*git, *arguments], cwd=folder, env=env, check=True, capture_output=True)
