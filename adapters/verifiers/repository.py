"""The little that we ask of the user's own repository, whose configuration the agent may write."""

from dataclasses import dataclass
from pathlib import Path

from .git import GitError, git


@dataclass(frozen=True)
class Repository:
    common_dir: Path
    object_format: str
    head: str | None


def top_folder(worktree: str) -> Path | None:
    """Found without git, which would believe `core.worktree`."""
    try:
        folder = Path(worktree).resolve()
        if not worktree or not folder.is_dir():
            return None
        return next((up for up in (folder, *folder.parents) if (up / ".git").exists()), None)
    except (OSError, ValueError, RuntimeError):
        return None


def read_repository(root: Path) -> Repository:
    """`rev-parse` opens neither the index nor an object, so it starts no hook, filter or fetch."""
    question = ("rev-parse", "--git-common-dir", "--show-object-format", "--revs-only", "HEAD")
    answer = git(root / ".git", *question, cwd=root).decode(errors="surrogateescape").splitlines()
    if len(answer) < 2:
        raise GitError("unreadable repository")
    return Repository(root / answer[0], answer[1], answer[2] if len(answer) > 2 else None)
