"""Numbers the changes to threads, so that a front end can wait for news and ask what it missed."""

import asyncio
import secrets
from collections.abc import Container
from itertools import takewhile

from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from .engine import Engine, Listener


class Changes(Listener):
    """Nothing is kept for a client. Its cursor names this run of the daemon, and a count."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._run, self._count = secrets.token_hex(4), 0
        self._latest: dict[str, int] = {}  # each thread's last change, the oldest first
        self._attached: set[str] = set()
        self._event = asyncio.Event()
        self.closed = False  # the daemon is stopping

    @property
    def cursor(self) -> str:
        return f"{self._run}:{self._count}"

    def since(self, cursor: str) -> list[str] | None:
        """Returns the handles that have changed, or None if the client must start afresh."""
        self._notice_links()
        run, _, count = cursor.partition(":")
        if run != self._run:
            return None
        return list(takewhile(lambda h: self._latest[h] > int(count), reversed(self._latest)))

    async def wait(self) -> None:
        await self._event.wait()

    async def wait_for(self, handles: Container[str], cursor: str) -> None:
        """Returns once one of these threads has changed since `cursor`, or may have."""
        while (changed := self.since(cursor)) is not None:
            if any(handle in handles for handle in changed):
                return
            cursor = self.cursor
            await self.wait()

    def reset(self) -> None:
        """Makes every client start afresh."""
        self._run = secrets.token_hex(4)
        self._wake()

    def close(self) -> None:
        self.closed = True
        self._wake()

    def _wake(self) -> None:
        # Nobody wakes before the transaction has ended, since nothing awaits inside one.
        self._event.set()
        self._event.clear()

    def on_change(self, step: Step) -> None:
        self.mark(step.watch.handle)

    def on_forget(self, watch: Watch) -> None:
        self._latest.pop(watch.handle, None)
        self.reset()  # since no change can name it now

    def on_settings(self) -> None:
        self._wake()

    def mark(self, handle: str) -> None:
        self._count += 1
        self._latest.pop(handle, None)
        self._latest[handle] = self._count
        self._wake()

    def _notice_links(self) -> None:
        """Marks the threads of a node that has gone silent or come back, since no step does."""
        attached = {link for link, state in self._engine.link_states.items() if state.attached}
        changed, self._attached = attached ^ self._attached, attached
        for each in self._engine.watches.at_hand() if changed else ():
            if each.link in changed:
                self.mark(each.handle)
