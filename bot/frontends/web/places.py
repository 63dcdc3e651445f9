"""Where the summary puts each thread, kept until it changes.

Summing up 5,000 threads afresh for every update would hold up a page for tens of milliseconds.
"""

import asyncio
from itertools import islice
from typing import NamedTuple

from ....supervisor.model.enums import Action
from ....supervisor.model.pages import Page
from ....supervisor.model.watch import Watch
from ....supervisor.paging.summary import summarise
from ...engine.engine import Engine

AT_ONCE = 200


class Place(NamedTuple):
    section: str | None
    waiting: tuple[Page, ...]
    interventions: dict[Action, int]
    waited: float
    tokens: int


class Places:
    """For one length of period, counted back from now."""

    def __init__(self, engine: Engine, hours: int) -> None:
        self._engine, self._hours = engine, hours
        self._kept: dict[str, Place] = {}  # by handle, the oldest first

    def forget(self, handle: str) -> None:
        self._kept.pop(handle, None)

    async def current(self) -> dict[str, Place]:
        """Has every thread, until the caller next awaits."""
        watches = self._engine.watches
        for handle in list(islice(self._kept, AT_ONCE)):  # time alone moves a thread too
            del self._kept[handle]
        missing = list(watches.keys() - self._kept.keys())
        while len(missing) > 2 * AT_ONCE:
            self._fill([missing.pop() for _ in range(AT_ONCE)])
            await asyncio.sleep(0)
        self._fill(list(watches.keys() - self._kept.keys()))
        return self._kept

    def _fill(self, handles: list[str]) -> None:
        now = self._engine.clock.now()
        for handle in handles:
            if watch := self._engine.watches.get(handle):
                self._kept[handle] = _place(watch, now - self._hours * 3600, now)


def _place(watch: Watch, since: float, now: float) -> Place:
    alone = summarise([watch], since, now)
    waiting = tuple(page for _, page in alone.waiting)
    section = next((name for name, listed in alone.sections.items() if listed), None)
    if watch.watched and not (section or waiting):
        section = "other"
    return Place(section, waiting, alone.interventions, alone.waited, alone.tokens)
