"""Finds a contract's coverage ledger, and lists the files that it must cover."""

import os
import stat
from pathlib import Path
from posixpath import normpath, relpath

from ...supervisor.coverage.demand import weigh
from ...supervisor.coverage.ledger import MOST_BYTES
from ...supervisor.model.evidence import Coverage, Demand, Extent, Issue
from . import paths
from .snapshots import Shadow


def ledger_path(demand: Demand, folder: str) -> str:
    """From the repository's root."""
    return normpath(f"{folder}/{demand.ledger}")


def examine(demand: Demand, shadow: Shadow, folder: str, trees: set[str]) -> Coverage:
    """With the baseline among `trees`, deleting a file does not excuse it."""
    own = ledger_path(demand, folder)
    known = {path for tree in trees for path in shadow.files(tree)} - {own} if demand.files else ()
    files: set[str] = set()
    for glob in demand.files:
        matching = filter(paths.matcher([glob], folder), known)
        found = [
            path for path in matching if not (paths.is_installed(path) or paths.is_cache(path))
        ]
        if not found:  # most likely a slip in the config, which must not pass for "all covered"
            return Coverage(Extent.PARTIAL, Issue.UNIVERSE_EMPTY)
        files.update(relpath(f"/{path}", f"/{folder}") for path in found)
    return weigh(demand, files, _read(shadow.root, own))


def _read(root: Path, path: str) -> bytes | None:
    """We are in no sandbox and quote what we read, so a link may not lead out of the repository."""
    try:
        real = (root / path).resolve()
        if not real.is_relative_to(root):
            return None
        with open(real, "rb", opener=_without_waiting) as file:
            regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            return file.read(MOST_BYTES + 1) if regular else None
    except (OSError, RuntimeError):
        return None


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOFOLLOW)
