"""Numbers the changes to threads, so that a front end can wait for news and ask what it missed."""

import asyncio
import secrets
from itertools import takewhile

from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from .engine import Engine, Listener


class Changes(Listener):
    """Keeps nothing for a client. Its cursor names this run of the daemon, and a count."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._run, self._count = secrets.token_hex(4), 0
        self._latest: dict[str, int] = {}  # each thread's last change, the oldest first
        self._attached: set[str] = set()
        self._event = asyncio.Event()

    @property
    def cursor(self) -> str:
        return f"{self._run}:{self._count}"

    def since(self, cursor: str) -> list[str] | None:
        """The handles that have changed, or None if the client must start afresh."""
        self._notice_links()
        run, _, count = cursor.partition(":")
        if run != self._run:
            return None
        return list(takewhile(lambda h: self._latest[h] > int(count), reversed(self._latest)))

    async def wait(self) -> None:
        await self._event.wait()

    async def wait_for(self, handles: set[str]) -> None:
        cursor = self.cursor
        while (changed := self.since(cursor)) is not None and handles.isdisjoint(changed):
            cursor = self.cursor
            await self.wait()

    def wake(self) -> None:
        # Nobody wakes before the transaction has ended, since nothing awaits inside one.
        self._event.set()
        self._event.clear()

    def on_change(self, step: Step) -> None:
        self._mark(step.watch.handle)

    def on_forget(self, watch: Watch) -> None:
        self._latest.pop(watch.handle, None)
        self._run = secrets.token_hex(4)  # no change names it now, so every client starts afresh

    def on_settings(self) -> None:
        self.wake()

    def _mark(self, handle: str) -> None:
        self._count += 1
        self._latest.pop(handle, None)
        self._latest[handle] = self._count
        self.wake()

    def _notice_links(self) -> None:
        """A node that goes silent changes its threads without any step."""
        attached = {link for link, state in self._engine.link_states.items() if state.attached}
        changed, self._attached = attached ^ self._attached, attached
        for watch in self._engine.watches.values() if changed else ():
            if watch.link in changed:
                self._mark(watch.handle)
