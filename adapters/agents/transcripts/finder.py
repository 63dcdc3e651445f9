"""Which files under the configured paths have changed, for few system calls.

Recent files and folders are looked at in every round, and the rest a few at a time, in turn. So a
round costs the same however many old transcripts there are, and needs no inotify watches, of which
a user has few and a network mount none.
"""

import logging
import os
import stat
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from ....templates.words import say

log = logging.getLogger(__name__)

RECENT = 86400
OLD_EACH_ROUND = 100
_COARSEST_CLOCK = 2  # within one tick of it, a folder can change again and keep its time
_HELPERS = ("subagents", "tool-results")  # Claude Code keeps no thread of its own in these


class _Fit(IntEnum):
    NONE = 0
    ABOVE = 1  # what the pattern names may lie below
    BELOW = 2
    NAMED = 3


def _fit(parts: Sequence[str], names: Sequence[str]) -> _Fit:
    if not parts:
        return _Fit.BELOW if names else _Fit.NAMED
    if not names:
        return _Fit.ABOVE
    if parts[0] == "**":
        return max(_fit(parts[1:], names), _fit(parts, names[1:]))
    fits = parts[0] == names[0] or fnmatchcase(names[0], parts[0])
    return _fit(parts[1:], names[1:]) if fits else _Fit.NONE


class Finder:
    def __init__(self, patterns: Iterable[Path]) -> None:
        self._patterns: list[tuple[str, ...]] = []
        self.roots: list[str] = []
        for pattern in patterns:
            fixed = list(takewhile(lambda part: not set(part) & set("*?["), pattern.parts))
            fixed = pattern.parts if os.path.lexists(pattern) else fixed
            self.roots.append(root := os.path.realpath(Path(*fixed)))
            self._patterns.append((*Path(root).parts, *pattern.parts[len(fixed) :]))
        self._versions: dict[str, int | None] = dict.fromkeys(self.roots)
        self._recent: set[str] = set()
        self._old: deque[str] = deque()
        self.unreadable: set[str] = set()

    def round(self) -> Iterator[tuple[str, float | None] | None]:
        """Each new or changed file with its time, or with None if it has gone. A bare None
        stands for anything else that was looked at, so that a caller can pause."""
        now, old = time.time(), self._old
        due = list({*self.roots, *self._recent})
        due += [old.popleft() for _ in range(min(len(old), OLD_EACH_ROUND))]
        while due:
            yield self._look(due.pop(), now, due)

    def _look(self, path: str, now: float, due: list[str]) -> tuple[str, float | None] | None:
        try:
            found = os.stat(path)
        except OSError:
            self._recent.discard(path)
            known = self._versions.pop(path, None) is not None
            return (path, None) if known else None
        if now - found.st_mtime < RECENT or path in self.roots:
            self._recent.add(path)
        else:
            self._recent.discard(path)
            self._old.append(path)
        version = hash((found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
        if version == self._versions.get(path):
            return None
        if stat.S_ISDIR(found.st_mode):
            self._versions[path] = version if abs(now - found.st_mtime) > _COARSEST_CLOCK else 0
            due += self._new_in(path)
            return None
        self._versions[path] = version
        return path, found.st_mtime

    def _new_in(self, folder: str) -> list[str]:
        try:
            with os.scandir(folder) as entries:
                new = [e.path for e in entries if e.path not in self._versions and self._wants(e)]
        except OSError as error:
            if folder not in self.unreadable:
                self.unreadable.add(folder)
                log.warning(say("transcripts.unreadable", path=folder, error=error.strerror))
            return []
        self.unreadable.discard(folder)
        self._versions.update(dict.fromkeys(new))
        return new

    def _wants(self, entry: os.DirEntry[str]) -> bool:
        names = ("/", *entry.path.split("/")[1:])
        fit = max(_fit(parts, names) for parts in self._patterns)
        if entry.is_dir(follow_symlinks=False):  # a link could lead in a circle
            return fit is not _Fit.NONE and entry.name not in _HELPERS
        wanted = fit is _Fit.NAMED or (fit is _Fit.BELOW and entry.name.endswith(".jsonl"))
        return wanted and entry.is_file()
