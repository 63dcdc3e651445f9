"""Deleting old snapshots. One that is missed later gives `unverified`, never a pass."""

from collections.abc import Collection
from pathlib import Path

from .git import git


def prune_objects(shadow: Path, wanted: Collection[str], before: float) -> bool:
    """Keeps the wanted trees, the index, and what is recent. Says whether any of it is in use."""
    asked = "".join(f"{tree}\n" for tree in wanted).encode()
    answers = git(shadow, "cat-file", "--batch-check", cwd=shadow, stdin=asked).decode()
    here = [line.split()[0] for line in answers.splitlines() if " tree " in line]
    git(shadow, "prune", f"--expire=@{before:.0f} +0000", "--", *here, cwd=shadow)
    index = shadow / "index"
    return bool(here) or (index if index.exists() else shadow).stat().st_mtime >= before
