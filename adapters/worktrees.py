"""Resolves git's linked worktrees by their link files, since `git` is too slow for every event."""

import os
from pathlib import Path


def main_checkout(cwd: str) -> str | None:
    """Map a folder in a linked worktree to the same folder in the repository's main checkout."""
    folder = Path(cwd)
    try:
        top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
        if top is None:
            return None
        private = _target(top / ".git", "gitdir: ")
        common = _target(private / "commondir")
        # An agent can write a `.git` file that claims any repository, but not the link back.
        if private.parent.parent != common or _target(private / "gitdir") != top / ".git":
            return None
    except (OSError, ValueError, RuntimeError):
        return None
    return str((common.parent if common.name == ".git" else common) / folder.relative_to(top))


def _target(file: Path, prefix: str = "") -> Path:
    if not file.is_file():  # a pipe would never end
        raise FileNotFoundError(file)
    with file.open("rb") as link:
        line = os.fsdecode(link.readline(8192)).strip()
    return (file.parent / line.removeprefix(prefix)).resolve()
