"""Tells what a run leaves behind from what somebody edited, and clears what could mislead it."""

import os
import re
import shutil
from collections.abc import Iterable
from glob import iglob
from itertools import islice
from pathlib import Path

from ...supervisor.model.evidence import Checks
from . import installed, paths
from .snapshots import Change, Snapshot, signature

_out_of_reach = paths.named("build dist *.egg-info")  # no runner looks for settings there


def is_output(change: Change, before: Snapshot, expected: paths.Matcher, guarded: bool) -> bool:
    """Nothing says who wrote a file during a run, so this goes by what the file is."""
    path = change.path
    if paths.is_installed(path):
        return not change.old
    if guarded or paths.is_runner_file(path) or paths.is_shared_file(path):
        return not guarded and path not in before.tracked and bool(_out_of_reach(path))
    if expected(path):
        return True
    return path not in before.tracked and (not paths.is_code(path) or bool(paths.is_built(path)))


def written_since(root: Path, files: Iterable[str], moment: int) -> list[str]:
    return [path for path in files if (now := signature(f"{root}/{path}")) and now[0] > moment]


def clear_bytecode(root: Path, files: list[str], tracked: frozenset[str]) -> bool:
    """Python runs a cached file in place of its source. False if any is left."""
    if any("__pycache__/" in path for path in tracked):
        return False
    folders = {path.rpartition("/")[0] for path in files if path.endswith(".py")}
    caches = [f"{root}/{folder}/__pycache__" for folder in folders]
    caches = [cache for cache in caches if os.path.lexists(cache)]
    for cache in caches:
        shutil.rmtree(cache, ignore_errors=True)  # refuses a link
    return not any(os.path.lexists(cache) for cache in caches)


def surroundings(root: Path, now: Snapshot, checks: Checks, cwd: Path) -> int:
    """Changes when a dependency is installed, or a file that no tree holds is written."""
    files = [root / path for path in now.left_out]
    files += installed.package_folders(root, installed.environments(root))
    files += [
        cwd / name for it in checks.artifacts for name in iglob(it, root_dir=cwd, recursive=True)
    ]
    files += [Path(os.path.realpath(cwd / checks.coverage.ledger))] if checks.coverage else []
    for name in re.findall(r"""(?<![^\s"'=])/[^\s"';&|]+""", " ".join(checks.hidden)):
        files += [Path(name), *islice(Path(name).rglob("*"), 1000)]
    return hash(tuple((file, str(signature(file))) for file in files if file.exists()))
