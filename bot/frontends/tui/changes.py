"""The daemon's side of the long poll: the rows that have changed since a TUI's cursor."""

import asyncio
import secrets
from itertools import takewhile

from ....adapters.waiting import at_most
from ....supervisor.model.enums import ErrorCode, Refusal, Sight, State
from ....supervisor.model.step import Step
from ....supervisor.model.watch import Watch
from ....supervisor.paging.summary import summarise
from ....templates.untrusted import label
from ....templates.words import say
from ...commands import links
from ...commands.context import Bot
from ...engine.views import Json

HEARTBEAT = 5  # it also brings what no step announces, such as a chat's trouble
GATHER = 0.15
AT_ONCE = 100  # rows between two chances for the rest of the daemon


class Changes:
    """Keeps nothing for a TUI: its cursor names this run of the daemon, and a count of changes."""

    def __init__(self, bot: Bot, prefix: str) -> None:
        self._bot, self._prefix = bot, prefix
        self._run, self._count = secrets.token_hex(4), 0
        self._latest: dict[str, int] = {}  # each thread's last change, the oldest first
        self._attached = self._links()
        self._alarm, self._closed = asyncio.Event(), False
        bot.engine.recorders.append(self._record)
        bot.engine.forgetters.append(self._forget)
        bot.engine.announcers.append(self._wake)

    def close(self) -> None:
        self._closed = True
        self._wake()

    def _wake(self) -> None:
        # Nobody wakes before the transaction has ended, since nothing awaits inside one.
        self._alarm.set()
        self._alarm.clear()

    def _record(self, step: Step) -> None:
        self._mark(step.watch.handle)

    def _forget(self, watch: Watch) -> None:
        self._latest.pop(watch.handle, None)
        self._run = secrets.token_hex(4)  # no change tells of it now, so every TUI starts afresh

    def _mark(self, handle: str) -> None:
        self._count += 1
        self._latest.pop(handle, None)
        self._latest[handle] = self._count
        self._wake()

    def _links(self) -> set[str]:
        return {link for link, host in self._bot.engine.link_states.items() if host.attached}

    def _notice_links(self) -> None:
        """A node that goes silent changes its threads, and no step tells of it."""
        before, self._attached = self._attached, self._links()
        if changed := before ^ self._attached:
            for watch in self._bot.engine.watches.values():
                if watch.link in changed:
                    self._mark(watch.handle)

    async def since(self, cursor: str) -> Json:
        """Waits for a change. A cursor of another run gets every row, at once."""
        engine, (run, _, count) = self._bot.engine, cursor.partition(":")
        seen = int(count) if run == self._run else None
        if seen == self._count:
            async with at_most(HEARTBEAT):
                await self._alarm.wait()
        await self._pause(0 if seen is None else GATHER)
        self._notice_links()
        seen = seen if run == self._run else None
        cursor, rows = f"{self._run}:{self._count}", {}
        if seen is None:
            handles = [handle for handle, watch in engine.watches.items() if watch.watched]
        else:
            handles = list(takewhile(lambda h: self._latest[h] > seen, reversed(self._latest)))
        for number, handle in enumerate(handles, 1):
            watch = engine.watches.get(handle)
            rows[handle] = _row(watch) if watch and watch.watched else None
            if number % AT_ONCE == 0:
                await self._pause(0)
        return {
            "cursor": cursor,
            "whole": seen is None,
            "rows": rows,
            "now": engine.clock.now(),
            "conditions": links.conditions(self._bot, self._prefix),
        }

    async def _pause(self, seconds: float) -> None:
        await asyncio.sleep(0 if self._closed else seconds)
        if self._closed:
            raise Refusal(ErrorCode.STATE_UNAVAILABLE, "not_running")


def _row(watch: Watch) -> Json:
    waiting = [page for _, page in summarise([watch], 0, 0).waiting]
    page = next(iter(waiting or [p for p in watch.pages.values() if not p.outcome]), None)
    if page and watch.in_sight:
        note = say("replies.note", watch=watch, page=page)
    else:
        note = say("board.outcome", watch=watch)
    project = watch.cwd.rstrip("/").rpartition("/")[2] or "/"
    return {
        "handle": watch.handle,
        "id": watch.thread_id,
        "project": label(f"{watch.node}:{project}" if watch.node else project, 60),
        "title": label(watch.title or "", 200),
        "host": label(watch.host, 80),
        "state": watch.state,
        "note": note,
        "turn": watch.turn_id,
        "waits": waiting[0].cause.since if waiting else None,
        "rank": list(State).index(watch.state) + len(State) * (watch.sight is Sight.FOREIGN),
    }
