"""Reads git's worktrees and branches from its own files, since `git` is too slow for this."""

import os
from pathlib import Path

from ..templates.untrusted import storable


def main_checkout(cwd: str) -> str | None:
    """Map a folder in a linked worktree to the same folder in the repository's main checkout."""
    folder = Path(cwd)
    try:
        if (top := _top(folder)) is None:
            return None
        private = _target(top / ".git", "gitdir: ")
        common = _target(private / "commondir")
        # An agent can write a `.git` file that claims any repository, but not the link back.
        if private.parent.parent != common or _target(private / "gitdir") != top / ".git":
            return None
    except (OSError, ValueError, RuntimeError):
        return None
    return str((common.parent if common.name == ".git" else common) / folder.relative_to(top))


def branch(cwd: str) -> str | None:
    """The branch that is checked out, if any is."""
    try:
        if (top := _top(Path(cwd))) is None:
            return None
        private = top / ".git" if (top / ".git").is_dir() else _target(top / ".git", "gitdir: ")
        name = _line(private / "HEAD").partition("ref: refs/heads/")[2]
    except (OSError, ValueError, RuntimeError):
        return None
    # With reftables the file is only a placeholder.
    return storable(name[:200]) if name not in ("", ".invalid") else None


def _top(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def _target(file: Path, prefix: str = "") -> Path:
    return (file.parent / _line(file).removeprefix(prefix)).resolve()


def _line(file: Path) -> str:
    if not file.is_file():  # a pipe would never end
        raise FileNotFoundError(file)
    with file.open("rb") as link:
        return os.fsdecode(link.readline(8192)).strip()
