"""Checks what a contract asks for besides its commands: commits, allowed paths and coverage."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from posixpath import normpath, relpath

from ...supervisor.coverage.ledger import MOST_BYTES
from ...supervisor.coverage.result import against_contract
from ...supervisor.model.evidence import Checks, Coverage, Demand, Extent, Finding, Issue
from . import paths
from .snapshots import SnapshotStore


def outside_paths(checks: Checks, folder: str, work: list[str]) -> Iterator[Finding]:
    allowed = paths.matcher(checks.paths or ["."], folder if checks.paths else "")
    ledger = checks.coverage and normpath(f"{folder}/{checks.coverage.ledger}")
    return (Finding(Issue.OUTSIDE_PATHS, p) for p in work if p != ledger and not allowed(p))


def coverage(
    store: SnapshotStore, demand: Demand, place: Path, folder: str, trees: set[str]
) -> Coverage:
    """`trees` has the baseline too, so that deleting a file does not excuse it."""
    ledger = normpath(f"{folder}/{demand.ledger}")
    known = {path for tree in trees if demand.files for path in store.files(tree)} - {ledger}
    files: set[str] = set()
    for glob in demand.files:
        matching = filter(paths.matcher([glob], folder), known)
        found = [p for p in matching if not (paths.is_installed(p) or paths.is_cache(p))]
        if not found:  # most likely a slip in the config, which must not pass for "all covered"
            return Coverage(Extent.PARTIAL, Issue.UNIVERSE_EMPTY)
        files.update(relpath(f"/{path}", f"/{folder}") for path in found)
    return against_contract(demand, files, _read_ledger(place, ledger))


def _read_ledger(root: Path, path: str) -> bytes | None:
    """We are in no sandbox and quote what we read, so a link may not lead out of the repository."""

    def without_waiting(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NONBLOCK | os.O_NOFOLLOW)

    try:
        real = (root / path).resolve()
        if not real.is_relative_to(root):
            return None
        with open(real, "rb", opener=without_waiting) as file:
            regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            return file.read(MOST_BYTES + 1) if regular else None
    except (OSError, RuntimeError):
        return None
