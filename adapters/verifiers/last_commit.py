"""The baseline for work that has already begun: the files without their uncommitted changes."""

import tempfile
from pathlib import Path

from .git import join
from .requirements import uncommitted
from .snapshots import SUBMODULE, Shadow, Snapshot, signature


def as_last_committed(shadow: Shadow, now: Snapshot, since: float | None) -> str:
    """Ignored and installed files stay as they are, as do those last written before `since`."""
    if now.repository.head is None:
        return now.tree
    dirty = {finding.subject for finding in uncommitted(shadow, now)}
    if since is not None:
        dirty = {path for path in dirty if _changed_at(shadow.root / path) >= since * 1e9}
    entries = []
    for change in shadow.changes(now.repository.head, now.tree, now.repository):
        if change.path in dirty and change.old_mode != SUBMODULE:
            if change.old:  # a copy of our own, since the agent can prune the repository's
                shadow.git(
                    "hash-object", "-w", "--stdin", stdin=shadow.read(change.old, now.repository)
                )
            blob = change.old or "0" * len(now.tree)
            entries.append(f"{change.old_mode} {blob}\t{change.path}")
    if not entries:
        return now.tree
    with tempfile.TemporaryDirectory(dir=shadow.folder) as scratch:
        index = f"{scratch}/index"
        shadow.git("read-tree", now.tree, index=index)
        shadow.git("update-index", "-z", "--index-info", stdin=join(entries), index=index)
        return shadow.git("write-tree", index=index).decode().strip()


def _changed_at(file: Path) -> int:
    """A deletion shows in the time of the nearest folder that is left."""
    return next(found[0] for path in (file, *file.parents) if (found := signature(path)))
