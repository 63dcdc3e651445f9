"""What a contract asks of the files and of git, apart from its commands."""

import hashlib
from collections.abc import Iterator
from glob import iglob
from pathlib import Path

from ...supervisor.model.evidence import Checks, Diff, Finding, Issue
from . import paths
from .git import split
from .snapshots import SUBMODULE, Change, Shadow, Snapshot


def missing_artifacts(checks: Checks, cwd: Path) -> Iterator[Finding]:
    for pattern in checks.artifacts:
        files = (cwd / name for name in iglob(pattern, root_dir=cwd, recursive=True))
        if not any(file.is_file() and file.stat().st_size for file in files):
            yield Finding(Issue.ARTIFACT_MISSING, pattern)


def outside_paths(checks: Checks, folder: str, changes: list[Change]) -> list[Finding]:
    allowed = paths.matcher(checks.paths, folder) if checks.paths else bool
    return [Finding(Issue.OUTSIDE_PATHS, c.path) for c in changes if not allowed(c.path)]


def has_new_commit(shadow: Shadow, now: Snapshot, before: str | None) -> bool:
    head = now.repository.head
    if not head or not before:
        return bool(head)
    beyond = ("rev-list", "--ignore-missing", "-1", head, f"^{before}", "--")
    return bool(shadow.git(*beyond, borrowing=now.repository))


def uncommitted(shadow: Shadow, now: Snapshot) -> Iterator[Finding]:
    head = now.repository.head or shadow.git("mktree").decode().strip()
    changes = shadow.changes(head, now.tree, now.repository)
    ignored = set(shadow.ignored()) if changes else set()
    in_submodule = tuple(f"{change.path}/" for change in changes if change.old_mode == SUBMODULE)
    for change in changes:
        path = change.path
        if change.old == change.new or paths.is_cache(path) or f"{path}/".startswith(in_submodule):
            continue
        if not change.old and (
            path in ignored or paths.is_installed(path) or shadow.is_output(path)
        ):
            continue
        if not (change.old and change.new and _same_once_filtered(shadow, now, change)):
            yield Finding(Issue.UNCOMMITTED, path)


def _same_once_filtered(shadow: Shadow, now: Snapshot, change: Change) -> bool:
    """We run none of the repository's filters, but know what the two usual ones do."""
    stored, here = shadow.read(change.old, now.repository), shadow.read(change.new)
    if stored.startswith(b"version https://git-lfs"):
        return hashlib.sha256(here).hexdigest().encode() in stored
    return stored == here.replace(b"\r\n", b"\n")


def measure(shadow: Shadow, old: str, new: str, changes: list[Change]) -> Diff:
    if not changes:
        return Diff()
    counted = {change.path for change in changes}
    rows = split(shadow.git("diff-tree", "-r", "-z", "--numstat", old, new))
    lines = [row.split("\t", 2) for row in rows if not row.startswith("-")]
    lines = [row for row in lines if row[2] in counted]
    return Diff(len(counted), sum(int(r[0]) for r in lines), sum(int(r[1]) for r in lines))
