"""Runs git with no configuration but ours, since an agent may write the repository's."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

TIMEOUT = 120  # seconds; a pipe in place of a file would hold git for ever
GIT_MARKS = (".git", ".git/HEAD")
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


@dataclass(frozen=True)
class Repository:
    common_dir: Path
    object_format: str
    head: str | None


def git(
    git_dir: Path, *args: str, cwd: Path, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    # Git runs outside the sandbox, so it must not be one that the agent put in its folder.
    path = [entry for entry in os.get_exec_path() if entry.startswith("/")]
    path = [entry for entry in path if not Path(entry).is_relative_to(cwd)]
    try:
        done = subprocess.run(
            ["git", f"--git-dir={git_dir}", *args],
            cwd=cwd,
            input=stdin,
            env={"PATH": os.pathsep.join(path), **ISOLATED, **(env or {})},
            capture_output=True,
            timeout=TIMEOUT,
        )
    except (subprocess.TimeoutExpired, FileNotFoundError) as error:
        raise GitError(str(error)) from error
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace").strip()[:200])
    return done.stdout


def join(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def repository_root(worktree: str | Path) -> Path | None:
    """Find the root without git, which would believe `core.worktree`."""
    try:
        folder = Path(worktree).resolve()
        if not worktree or not folder.is_dir():
            return None
        # An empty .git makes no repository. Codex's sandbox can leave one behind, as in /tmp.
        marks = ((up, up / name) for up in (folder, *folder.parents) for name in GIT_MARKS)
        return next((up for up, mark in marks if mark.is_file()), None)
    except (OSError, ValueError, RuntimeError):
        return None


def read_repository(root: Path) -> Repository:
    """`rev-parse` opens neither the index nor an object, so it starts no hook, filter or fetch."""
    question = ("rev-parse", "--git-common-dir", "--show-object-format", "--revs-only", "HEAD")
    answer = git(root / ".git", *question, cwd=root).decode(errors="surrogateescape").splitlines()
    if len(answer) < 2:
        raise GitError("unreadable repository")
    return Repository(root / answer[0], answer[1], answer[2] if len(answer) > 2 else None)


def merge_base(root: Path, ref: str) -> str | None:
    """Find the commit at which HEAD left `ref`, or `ref` itself if git knows no common history."""
    for question in (
        ("merge-base", "--end-of-options", ref, "HEAD"),
        ("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"),
    ):
        with suppress(GitError, ValueError):
            return git(root / ".git", *question, cwd=root).decode().strip()
    return None
