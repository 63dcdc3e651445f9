"""Finds the transcripts under the configured paths and follows them. It never writes."""

import asyncio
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

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Capability, Sight
from ....templates.words import say
from .. import Agent, Observer
from .follower import Follower

log = logging.getLogger(__name__)

CAPABILITIES = frozenset({Capability.TURN_EVENTS, Capability.TOOL_EVENTS})
POLL = 1
CLEAN_UP_EVERY = 60
MISSING = 30  # a file that is being rotated or moved is back within this
RECENT = 86400
OLD_EACH_ROUND = 100
_LOOKS_AT_ONCE = 500
_SLOWEST_FIND = 600  # how long it can take to notice that an old file has grown
_COARSEST_CLOCK = 2  # within one tick of it, a folder can change again and keep its time
_HELPERS = ("subagents", "tool-results")  # Claude Code keeps no thread of its own in these


class TranscriptAgent(Agent):
    def __init__(self, paths: Sequence[Path], after: asyncio.Event, observer: Observer) -> None:
        """`after` is set once the Codex daemon has claimed the threads that it runs."""
        self._paths, self._after, self._observer = paths, after, observer
        self._files: dict[str, Follower] = {}
        self._news_since = 0.0

    async def run(self) -> None:
        observer, began_at = self._observer, time.time()
        self._news_since = observer.recall("looked_at") or began_at
        observer.offers(CAPABILITIES)
        await self._after.wait()
        finder = Finder(self._paths)
        for root in finder.missing_roots():
            log.warning(say("transcripts.no_such_path", path=root))
        restored = (Follower.restore(observer, watch) for watch in observer.watches())
        self._files = {file.path: file for file in restored if file}
        await self._round(finder)
        observer.caught_up(began_at)
        cleaned_at = 0.0
        while True:
            behind = any(file.unread and not file.missing_since for file in self._files.values())
            if abs(time.time() - cleaned_at) >= CLEAN_UP_EVERY and not behind:
                cleaned_at = time.time()
                self._clean_up(finder, began_at)
            await asyncio.sleep(0 if behind else POLL)
            began_at = time.time()
            await self._round(finder)

    async def look(self, thread_id: str) -> None:
        for file in self._files_of(thread_id):
            file.look()

    async def has_thread(self, thread_id: str) -> bool:
        return bool(self._files_of(thread_id))

    def _files_of(self, thread_id: str) -> list[Follower]:
        return [f for f in self._files.values() if f.thread_id == thread_id and f.supervised]

    async def _round(self, finder: "Finder") -> None:
        for number, change in enumerate(finder.round(), 1):
            if change:
                self._changed(*change)
            if number % _LOOKS_AT_ONCE == 0:
                await asyncio.sleep(0)
        # The files take turns, and only for a while, so that a huge one holds up no other.
        until = time.monotonic() + POLL
        due = [file for file in self._files.values() if not file.missing_since and file.due]
        while due:
            for file in due:
                file.step()
                await asyncio.sleep(0)
            due = [file for file in due if file.unread and time.monotonic() < until]
        for file in list(self._files.values()):
            if file.missing_since and time.monotonic() - file.missing_since >= MISSING:
                self._drop(file, gone=True)

    def _changed(self, path: str, at: float | None) -> None:
        recent = at is not None and at >= min(time.time() - RECENT, self._news_since)
        if recent and path not in self._files:
            self._files[path] = Follower(path, self._observer, self._news_since)
        if (file := self._files.get(path)) is None:
            return
        if at is None:
            file.missing_since = time.monotonic()
        else:
            file.changed_at, file.unread, file.missing_since = at, True, None

    def _clean_up(self, finder: "Finder", looked_at: float) -> None:
        for path in {*finder.unreadable, *finder.missing_roots()}:
            self._observer.skips(path)
        # What ends after this in a file that we have not met is news, even at the next start.
        self._observer.remember("looked_at", max(self._news_since, looked_at - _SLOWEST_FIND))
        for file in list(self._files.values()):
            if file.changed_at < looked_at - RECENT and not (file.unread or file.patience):
                self._drop(file, gone=False)

    def _drop(self, file: Follower, gone: bool) -> None:
        del self._files[file.path]
        if file.supervised and not self._files_of(file.thread_id):
            with self._observer.together():
                file.forget()
                if gone:
                    self._observer.observe(file.thread_id, seen.SightChanged(Sight.GONE))


class _Fit(IntEnum):
    NONE = 0
    ABOVE = 1  # what the pattern names may lie below
    BELOW = 2  # it lies in a folder that the pattern names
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
    """Finds the files that have changed under the configured paths, with few system calls.

    It looks at recent files and folders in every round, and at the rest a few at a time. So a round
    costs the same however many old transcripts there are. It needs no inotify watches, of which a
    user has few and a network mount none.
    """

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

    def missing_roots(self) -> list[str]:
        return [root for root in self.roots if not os.path.exists(root)]

    def round(self) -> Iterator[tuple[str, float | None] | None]:
        """Yield each new or changed file with its time, or with None if it has gone.

        For any other path that was looked at, yield a bare None, so that the caller can pause.
        """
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
