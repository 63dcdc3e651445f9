"""Git, with no configuration but ours."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

PATIENCE = 120  # seconds; a pipe in place of a file would hold git for ever
ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "LC_ALL": "C",
}


class GitError(OSError):
    pass


def git(
    git_dir: Path, *args: str, cwd: Path, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    # Git runs outside the sandbox, so never one that the agent put in its own folder.
    path = [entry for entry in os.get_exec_path() if entry.startswith("/")]
    path = [entry for entry in path if not Path(entry).is_relative_to(cwd)]
    try:
        done = subprocess.run(
            ["git", f"--git-dir={git_dir}", *args],
            cwd=cwd,
            input=stdin,
            env={"PATH": os.pathsep.join(path), **ISOLATED, **(env or {})},
            capture_output=True,
            timeout=PATIENCE,
        )
    except (subprocess.TimeoutExpired, FileNotFoundError) as error:
        raise GitError(str(error)) from error
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace").strip()[:200])
    return done.stdout


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def join(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))
