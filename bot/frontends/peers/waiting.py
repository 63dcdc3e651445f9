"""Waits for a material change of some threads. Steps push; nothing polls."""

import hashlib
from collections.abc import Sequence

from ....adapters.waiting import at_most
from ....supervisor.model.enums import ErrorCode
from ....supervisor.model.watch import Watch
from ...engine.changes import Changes
from .denial import Denied

MOST_WAITS = 64


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]


def cursor(watch: Watch) -> str:
    """Names the thread and all that is material on it, and so holds across a restart.

    Commentary and tool calls leave it alone. So does a write until its fate is known, or the
    sender would be woken by its own sending.
    """
    pending = watch.pending
    settled = [write for write in watch.writes if not write.in_flight and write is not pending]
    pages = sorted((page.id, page.revision) for page in watch.pages.values() if not page.outcome)
    return _digest(watch.host, watch.thread_id) + _digest(
        watch.watched,
        watch.state,
        watch.turn_id,
        watch.verdict,
        watch.attempt.number,
        watch.attempt.end,
        watch.stall is not None,
        pages,
        [write.id for write in settled[-1:]],
    )


class Waits:
    def __init__(self, changes: Changes) -> None:
        self._changes, self._waiting = changes, 0

    async def until_moved(
        self, targets: Sequence[tuple[Watch, str | None]], seconds: float
    ) -> None:
        """Returns once a target is past its cursor, or the time is up."""
        for watch, after in targets:
            if after and (len(after), after[:12]) != (24, cursor(watch)[:12]):
                raise Denied(ErrorCode.INVALID_ARGUMENT, "foreign_cursor", handle=watch.handle)
        if not seconds:
            return
        if self._waiting >= MOST_WAITS:
            raise Denied(ErrorCode.STATE_UNAVAILABLE, "too_many_waits", most=MOST_WAITS)
        self._waiting += 1
        handles = {watch.handle for watch, _ in targets}
        try:
            async with at_most(seconds):
                while all(cursor(watch) == after for watch, after in targets):
                    await self._changes.wait_for(handles)
        finally:
            self._waiting -= 1
