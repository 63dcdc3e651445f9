"""The daemon's side of the long poll: the rows that have changed since a TUI's cursor."""

import asyncio

from ....adapters.waiting import at_most
from ....supervisor.model.enums import ErrorCode, Refusal, Sight, State
from ....supervisor.model.watch import Watch
from ....supervisor.paging.summary import summarise
from ....templates.untrusted import label
from ....templates.words import say
from ...commands import status
from ...commands.context import Bot
from ...engine.views import Json

HEARTBEAT = 5  # it also brings what no step announces, such as a chat's trouble
GATHER = 0.15
AT_ONCE = 100  # rows between two chances for the rest of the daemon


class Poll:
    def __init__(self, bot: Bot, prefix: str) -> None:
        self._bot, self._prefix, self._closed = bot, prefix, False

    def close(self) -> None:
        self._closed = True
        self._bot.changes.wake()

    async def since(self, cursor: str) -> Json:
        """Waits for a change. A cursor of another run gets every row, at once."""
        engine, changes = self._bot.engine, self._bot.changes
        if (seen := changes.since(cursor)) == []:
            async with at_most(HEARTBEAT):
                await changes.wait()
        await self._pause(0 if seen is None else GATHER)
        seen, cursor, rows = changes.since(cursor), changes.cursor, {}
        if seen is None:
            handles = [handle for handle, watch in engine.watches.items() if watch.watched]
        else:
            handles = seen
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
            "conditions": status.conditions(self._bot, self._prefix),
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
