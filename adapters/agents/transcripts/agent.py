"""Follows the transcripts under the configured paths. It can only look."""

import asyncio
import logging
import os
import time
from collections.abc import Sequence
from pathlib import Path

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Capability, Sight
from ....templates.words import say
from .. import Agent, Observer
from .finder import RECENT, Finder
from .followed import Followed

log = logging.getLogger(__name__)

CAPABILITIES = frozenset({Capability.TURN_EVENTS, Capability.TOOL_EVENTS})
POLL = 1
HOUSEKEEPING = 60
MISSING = 30  # a file that is being rotated or moved is back within this
_LOOKS_AT_ONCE = 500
_SLOWEST_FIND = 600  # an old file that grows again waits for its turn


class TranscriptAgent(Agent):
    def __init__(self, paths: Sequence[Path], after: asyncio.Event, observer: Observer) -> None:
        """`after` is set once the Codex daemon has claimed the threads that it runs."""
        self._paths, self._after, self._observer = paths, after, observer
        self._files: dict[str, Followed] = {}
        self._missing: dict[str, float] = {}
        self._news_since = 0.0

    async def run(self) -> None:
        observer, began_at = self._observer, time.time()
        self._news_since = observer.recall("looked_at") or began_at
        observer.offers(CAPABILITIES)
        await self._after.wait()
        finder = Finder(self._paths)
        for root in finder.roots:
            if not os.path.exists(root):
                log.warning(say("transcripts.no_such_path", path=root))
        self._restore()
        await self._round(finder)
        observer.caught_up(began_at)
        kept_house_at = 0.0
        while True:
            if abs(time.time() - kept_house_at) >= HOUSEKEEPING and not self._behind():
                kept_house_at = time.time()
                self._keep_house(finder, began_at)
            await asyncio.sleep(0 if self._behind() else POLL)
            began_at = time.time()
            await self._round(finder)

    async def look(self, thread_id: str) -> None:
        for file in self._files_of(thread_id):
            file.look()

    async def has_thread(self, thread_id: str) -> bool:
        return bool(self._files_of(thread_id))

    def _files_of(self, thread_id: str) -> list[Followed]:
        return [f for f in self._files.values() if f.thread_id == thread_id and f.supervised]

    def _restore(self) -> None:
        restored = (
            Followed.restore(self._observer, watch.thread_id, watch.cwd)
            for watch in self._observer.watches()
        )
        self._files = {file.path: file for file in restored if file}
        self._missing = dict.fromkeys(self._files, time.monotonic())  # until it is found

    def _behind(self) -> bool:
        return any(f.unread and path not in self._missing for path, f in self._files.items())

    async def _round(self, finder: Finder) -> None:
        for number, change in enumerate(finder.round(), 1):
            if change:
                self._changed(*change)
            if number % _LOOKS_AT_ONCE == 0:
                await asyncio.sleep(0)
        # Each in turn, and for a while only, so that a huge file holds up no other.
        until = time.monotonic() + POLL
        due = [file for path, file in self._files.items() if file.due and path not in self._missing]
        while due:
            for file in due:
                file.step()
                await asyncio.sleep(0)
            due = [file for file in due if file.unread and time.monotonic() < until]
        for path, since in list(self._missing.items()):
            if time.monotonic() - since >= MISSING:
                del self._missing[path]
                self._let_go(path, gone=True)

    def _changed(self, path: str, at: float | None) -> None:
        if at is None:
            if path in self._files:
                self._missing[path] = time.monotonic()
            return
        self._missing.pop(path, None)
        if path not in self._files and at >= min(time.time() - RECENT, self._news_since):
            self._files[path] = Followed(path, self._observer, self._news_since)
        if file := self._files.get(path):
            file.changed_at, file.unread = at, True

    def _keep_house(self, finder: Finder, looked_at: float) -> None:
        for path in {*finder.unreadable, *(r for r in finder.roots if not os.path.exists(r))}:
            self._observer.skips(path)
        # What ends after this in a file that we have not met is news, even at the next start.
        self._observer.remember("looked_at", max(self._news_since, looked_at - _SLOWEST_FIND))
        for path, file in list(self._files.items()):
            if file.changed_at < looked_at - RECENT and not file.undecided:
                self._missing.pop(path, None)
                self._let_go(path, gone=False)

    def _let_go(self, path: str, gone: bool) -> None:
        file = self._files.pop(path)
        if file.supervised and not self._files_of(file.thread_id):
            with self._observer.together():
                file.forget()
                if gone:
                    self._observer.observe(file.thread_id, seen.SightChanged(Sight.GONE))
