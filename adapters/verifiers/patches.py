"""The change between two snapshots as a patch that is safe to show, with the tests first."""

import re
from dataclasses import dataclass

from ...templates.untrusted import REDACTED, safe
from . import paths
from .snapshots import Change, SnapshotStore

MOST_BYTES = 400_000  # a node's reply has room for twice this
LARGEST_FILE = 2 << 20
MOST_READ = 20 << 20
MOST_NAMED = 20
KEY_MARK = "PRIVATE KEY-----"


@dataclass(frozen=True)
class Patch:
    text: str
    files: int
    too_large: int = 0
    named: tuple[str, ...] = ()  # the first of the files that are too large
    binary: int = 0
    redacted: bool = False
    outdated: bool = False  # the files have changed since


def patch(store: SnapshotStore, old: str, new: str) -> Patch:
    changes = store.changes(old, new)
    installed = [change for change in changes if paths.is_installed(change.path)]
    unread = _too_large(store, [c for c in changes if not paths.is_installed(c.path)])
    whole = store.patch(old, store.reverted(new, installed + unread)).decode(errors="replace")
    parts = sorted(
        re.split(r"(?m)^(?=diff --git )", whole)[1:], key=lambda p: not _is_test(_path(p))
    )
    shown, left_out, room, redacted = [], [change.path for change in unread], MOST_BYTES, False
    for part in parts:
        text = _safe(part) if len(part) <= room else part
        if (size := len(text.encode())) > room:
            left_out.append(_path(part))
        else:
            shown.append(text)
            room, redacted = room - size, redacted or text.count(REDACTED) > part.count(REDACTED)
    text, named = "".join(shown), tuple(map(safe, left_out[:MOST_NAMED]))
    binary = len(re.findall(r"(?m)^Binary files ", text))
    return Patch(text, len(shown) + len(left_out), len(left_out), named, binary, redacted)


def _safe(part: str) -> str:
    """Hide only a key's own lines, or else its first line would let an agent hide any code."""
    if KEY_MARK in part:
        part = re.sub(r"[A-Za-z0-9/][A-Za-z0-9+/]{23,}={0,2}", REDACTED, part)
    return KEY_MARK.join(map(safe, part.split(KEY_MARK)))


def _too_large(store: SnapshotStore, changes: list[Change]) -> list[Change]:
    """Choose what git is not even to read. Tests get the room first."""
    sizes = store.sizes({blob for c in changes for blob in (c.old, c.new) if blob})
    found, room = [], MOST_READ
    for change in sorted(changes, key=lambda change: not _is_test(change.path)):
        size = max(sizes.get(change.old or "", 0), sizes.get(change.new or "", 0))
        if size > min(room, LARGEST_FILE):
            found.append(change)
        else:
            room -= size
    return found


def _path(part: str) -> str:
    return re.split(r' "?b/', part.partition("\n")[0])[-1].removesuffix('"')


def _is_test(path: str) -> bool:
    return bool(paths.is_test(path) or paths.is_runner_file(path))
