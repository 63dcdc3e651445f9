"""The calendar's timers, and the summary, which goes out once for each configured time."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from ...supervisor.paging.calendar import last_time, next_time
from ...supervisor.paging.summary import close_period, has_a_period_to_close, held_for_summary
from ..engine.engine import Engine, Listener

log = logging.getLogger(__name__)

LATE = 300
RETRY = 30
LOOK_AHEAD = 60
SUMMARISED = "summarised"  # by node's host: the pages that the last summary told of


@lru_cache(maxsize=1)
def _scheduler(loop: asyncio.AbstractEventLoop) -> Any:
    from apscheduler.schedulers.asyncio import AsyncIOScheduler  # only the daemon needs it

    scheduler = AsyncIOScheduler(event_loop=loop, timezone=UTC)
    scheduler.start()
    return scheduler


class Timer:
    """Wakes a calendar job. All timers share one APScheduler, which starts with the first."""

    def __init__(self, wake: Callable[[], Awaitable[None] | None]) -> None:
        self._wake, self._job = wake, None

    def set(self, seconds: float) -> None:
        """Replaces any earlier setting."""
        scheduler = _scheduler(asyncio.get_running_loop())
        if self._job and scheduler.get_job(self._job.id):
            self._job.remove()
        at = datetime.now(UTC) + timedelta(seconds=seconds)
        self._job = scheduler.add_job(self._ring, "date", run_date=at, misfire_grace_time=None)

    async def _ring(self) -> None:  # APScheduler would call a plain function in another thread
        if work := self._wake():
            await work


def period_start(engine: Engine) -> float:
    return engine.store.db.get("summary_at") or engine.clock.now()


class SummarySchedule(Listener):
    """APScheduler only wakes us. Its cron trigger fires twice or never around a change of DST,
    and its stores forget a missed run, so the calendar and our own record decide what is due.
    """

    def __init__(
        self, engine: Engine, send: Callable[[str, bool], None], look: Callable[[], Awaitable[None]]
    ) -> None:
        """`look` is called shortly before each summary, to bring the watches up to date."""
        self._engine, self._send = engine, send
        self._timer, self._running = Timer(self.replan), False
        self._look_timer = Timer(look)
        engine.store.db.set("summary_at", period_start(engine))

    def start(self) -> None:
        self._running = True
        self.replan()

    def stop(self) -> None:
        self._running = False

    def on_clock_jump(self) -> None:
        self.replan()  # before quiet hours release pages

    def replan(self) -> None:
        """Sends a summary that is due, late if the bot was down, and sets the next timer."""
        if not self._running:
            return
        policy, now = self._engine.policy, self._engine.clock.now()
        upcoming = next_time(now, policy.summary_at, policy.timezone)
        try:
            due = last_time(now, policy.summary_at, policy.timezone)
            if due and due > period_start(self._engine):
                self._send_due(due, now)
        except Exception:
            log.exception("Could not queue the summary; trying again")
            upcoming = now + RETRY
        if upcoming:
            self._timer.set(upcoming - now)
            self._look_timer.set(max(0, upcoming - now - LOOK_AHEAD))

    def _send_due(self, due: float, now: float) -> None:
        engine = self._engine
        with engine.store.db.transaction():
            self._send(f"summary:{due}", now - due > LATE)
            for_nodes: dict[str, list[str]] = {}
            for watch in engine.watches.current(also=lambda ended: ended.has_a_period_to_close):
                if watch.remote:
                    for_nodes.setdefault(watch.host, []).extend(held_for_summary(watch))
                elif has_a_period_to_close(watch):
                    with engine.step(watch) as step:
                        close_period(step, held_for_summary(watch))
            engine.store.db.set(SUMMARISED, for_nodes)
            engine.store.db.set("summary_at", now)
            engine.announce()
