"""When the summary goes out: once for each configured time, and late if we were down."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime

from ...supervisor.paging.calendar import last_time, next_time
from ...supervisor.paging.summary import close_period, has_a_period_to_close, held_for_it
from ..engine.engine import Engine, Listener

log = logging.getLogger(__name__)

LATE = 300
RETRY = 30
SUMMARISED = "summarised"


def period_start(engine: Engine) -> float:
    return engine.store.db.get("summary_at") or engine.clock.now()


class SummarySchedule(Listener):
    """APScheduler only wakes us. Its cron trigger fires twice or never around a change of DST,
    and its stores forget a missed run, so the calendar and our own record decide."""

    def __init__(self, engine: Engine, send: Callable[[str, bool], None]) -> None:
        from apscheduler.schedulers.asyncio import AsyncIOScheduler  # only the daemon needs it

        self._engine, self._send = engine, send
        self._scheduler = AsyncIOScheduler(timezone=UTC)
        engine.store.db.set("summary_at", period_start(engine))

    def start(self) -> None:
        self._scheduler.start()
        self._catch_up()

    def on_clock_jump(self) -> None:
        self.replan()  # before quiet hours release pages

    def replan(self) -> None:
        if self._scheduler.running:
            self._catch_up()

    def stop(self) -> None:
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)

    async def _wake(self) -> None:
        self._catch_up()

    def _catch_up(self) -> None:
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
            delay = upcoming - now
            run_date = datetime.fromtimestamp(datetime.now(UTC).timestamp() + delay, UTC)
            self._scheduler.remove_all_jobs()
            self._scheduler.add_job(self._wake, "date", run_date=run_date, misfire_grace_time=None)

    def _send_due(self, due: float, now: float) -> None:
        engine = self._engine
        with engine.store.db.transaction():
            self._send(f"summary:{due}", now - due > LATE)
            for_nodes: dict[str, list[str]] = {}
            for watch in engine.watches.values():
                if watch.remote:
                    for_nodes.setdefault(watch.host, []).extend(held_for_it(watch))
                elif has_a_period_to_close(watch):
                    with engine.step(watch) as step:
                        close_period(step, held_for_it(watch))
            engine.store.db.set(SUMMARISED, for_nodes)
            engine.store.db.set("summary_at", now)
            engine.announce()
