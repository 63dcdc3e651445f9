"""Following one thread: its events in order, which wait while it is being read or let go."""

import asyncio
import logging
from collections import deque
from collections.abc import Coroutine

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Sight
from ....supervisor.model.requests import Request, RequestKind
from .. import AgentUnavailable
from ..sanitizing import digest
from . import server_requests, wire
from .open_requests import OpenRequests
from .reader import Reader
from .rpc import Json
from .thread import SHAPE_ERRORS, Thread

log = logging.getLogger(__name__)

RETRY_UNRESPONSIVE = 30
INTERRUPT_LAG = 1  # Codex withdraws a question before it tells that the turn is interrupted
REQUEST_LAG = 3  # a request follows the status that announces it well within this
_BROADCAST = ("thread/goal/", "thread/name/", "thread/archived", "thread/deleted")


class Follower:
    def __init__(self, thread: Thread, news_since: float) -> None:
        self.thread = thread
        self._reader = Reader(thread, news_since)
        self._job: asyncio.Task[None] | None = None
        self._unexplained: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self.thread.active or self.thread.subscribed or self._job is not None

    def deliver(self, event: Json) -> None:
        if self._job:
            self.thread.backlog.append(event)
        elif not self.thread.hidden:
            self._handle(event)

    async def settled(self) -> None:
        while self._job:
            await asyncio.wait([self._job])

    async def look(self, sight: Sight = Sight.UNLOADED, *, baseline: bool = False) -> None:
        """Read the thread afresh. `sight` says what it means if the server has not loaded it."""
        await self.settled()
        ended = self.thread.around.rpc.ended
        if not ended.is_set():
            self._start(self._look(sight, baseline))
            await self.settled()
        if ended.is_set():  # which cancels a look, so what we know may be old
            raise AgentUnavailable("the connection closed")

    # ---- events ----

    def _handle(self, event: Json) -> None:
        thread = self.thread
        method, params = event["method"], event["params"]
        if method in ("thread/started", "thread/status/changed"):
            if (status := wire.pushed_status(params)) is None:
                log.warning("Codex sent %r in an unknown shape; skipped", method)
                return
            thread.active = status == "active"
            if status == "notLoaded":
                thread.subscribed = False
            if not thread.subscribed:
                self._start(self._look(Sight.UNLOADED, baseline=False))
            self._note_waiting(bool((params.get("status") or {}).get("activeFlags")))
        elif method in ("thread/archived", "thread/deleted"):
            thread.subscribed = False
            thread.emit(seen.SightChanged(Sight.GONE))
        elif thread.subscribed or method.startswith(_BROADCAST):
            for observation in self._translate(event):
                thread.emit(observation)
            if method == "serverRequest/resolved" and thread.requests.gone:
                thread.around.spawn(self._close_unless_interrupted())
        self.let_go_if_done()

    async def _close_unless_interrupted(self) -> None:
        await asyncio.sleep(INTERRUPT_LAG)
        for observation in self.thread.requests.were_answered():
            self.thread.emit(observation)

    def _note_waiting(self, waiting: bool) -> None:
        """Codex says that a thread waits on a person even for a cause that we do not know."""
        thread = self.thread
        if self._unexplained:
            self._unexplained.cancel()
            self._unexplained = None
        key = digest(thread.id, "waits")
        watch = thread.around.observer.watch(thread.root or "")
        if waiting:
            self._unexplained = thread.around.spawn(self._page_if_unexplained(key))
        elif watch and key in watch.requests:
            thread.emit(seen.RequestClosed(key))

    async def _page_if_unexplained(self, key: str) -> None:
        await asyncio.sleep(REQUEST_LAG)
        await self.settled()
        thread = self.thread
        if thread.subscribed and thread.active and not thread.requests.by_key:
            thread.emit(seen.RequestOpened(Request(key, RequestKind.OTHER, thread.id)))

    def _translate(self, event: Json) -> list[seen.Observation]:
        thread = self.thread
        method, params = event["method"], event["params"]
        try:
            if "id" not in event:
                news = thread.stream.translate(method, params)  # first: it rejects a wrong shape
                return thread.requests.follow(method, params) + news
            if method in server_requests.FOR_THE_OWNER:
                return []
            request = server_requests.read_request(event, thread.stream.open_items, thread.cwd)
        except SHAPE_ERRORS:
            log.warning("Codex sent %r in an unknown shape; skipped", method)
            return []
        thread.requests.by_key[request.key] = event
        return [seen.RequestOpened(request)]

    # ---- jobs, during which events wait ----

    def _start(self, job: Coroutine[None, None, None]) -> None:
        async def run() -> None:
            try:
                await job
            finally:
                self._job = None
            while self.thread.backlog and not self._job:
                self.deliver(self.thread.backlog.popleft())
            self.let_go_if_done()

        self._job = self.thread.around.spawn(run())
        self._job.add_done_callback(lambda _: job.close())  # it may be cancelled before it began

    def let_go_if_done(self) -> None:
        thread = self.thread
        if thread.subscribed and not (self._job or thread.wanted_live or thread.around.rpc.closed):
            self._start(thread.let_go())

    async def _look(self, unloaded: Sight, baseline: bool) -> None:
        thread = self.thread
        if not thread.subscribed:
            # The look supersedes these, and open requests are replayed after it.
            kept = (e for e in thread.backlog if e["method"].startswith(_BROADCAST))
            thread.backlog = deque(kept)
            thread.requests = OpenRequests()
        if not await self._reader.read(unloaded, baseline):
            thread.around.spawn(self._look_later())

    async def _look_later(self) -> None:
        await asyncio.sleep(RETRY_UNRESPONSIVE)
        await self.look()
