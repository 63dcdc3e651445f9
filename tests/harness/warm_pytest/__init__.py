"""A Python for checks, whose `-m pytest` is forked from a process that has pytest loaded.

The verifier runs pytest some thousand times in this suite, and loading is most of each run.
Wherever a fork could differ from a fresh start, this Python starts pytest as any other does.
"""

import os
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from filelock import FileLock

HERE = Path(__file__).parent
HOME = Path(sys.prefix, "checks")
PYTHON = HOME / "bin" / "python"


def install():
    """It sees our packages but runs none of their `.pth` files, which double a Python's start."""
    hook = Path(sysconfig.get_path("purelib", "venv", {"base": HOME}), "warm.pth")
    lines = f"{sysconfig.get_path('purelib')}\n{HERE}\nimport warm_client; warm_client.start()\n"
    with FileLock(HOME.with_suffix(".lock")):
        if not hook.exists() or hook.read_text() != lines:
            venv.create(HOME, clear=True, symlinks=True)
            hook.write_text(lines)
    return PYTHON


@contextmanager
def serving():
    with TemporaryDirectory() as folder:
        address = f"{folder}/socket"
        with (
            subprocess.Popen(
                [install(), "-m", "warm_server", address],
                cwd=folder,
                env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "NO_COLOR": "1"},
                stdin=subprocess.PIPE,  # it ends when this closes
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            ),
            patch.dict(os.environ, LC_WARM_PYTEST=address),  # a check inherits every LC_ variable
        ):
            yield
