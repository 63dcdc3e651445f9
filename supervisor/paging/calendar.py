"""Times of day in the user's zone. Each happens once a day, even when the clocks change."""

from collections.abc import Iterable
from datetime import datetime, time, timedelta, tzinfo


def _around(now: float, times: Iterable[time], zone: tzinfo) -> list[float]:
    # With fold=0 a repeated hour means its first pass, and a skipped one runs an hour later.
    today = datetime.fromtimestamp(now, zone).date()
    days = [today + timedelta(days=offset) for offset in range(-2, 3)]
    return [datetime.combine(day, at, zone).timestamp() for at in times for day in days]


def next_time(now: float, times: Iterable[time], zone: tzinfo) -> float | None:
    return min((moment for moment in _around(now, times, zone) if moment > now), default=None)


def last_time(now: float, times: Iterable[time], zone: tzinfo) -> float | None:
    return max((moment for moment in _around(now, times, zone) if moment <= now), default=None)


def window_end(now: float, window: tuple[time, time] | None, zone: tzinfo) -> float | None:
    """When the daily window that `now` lies in ends, or None outside it."""
    if window is None:
        return None
    start, end = (next_time(now, [edge], zone) for edge in window)
    return end if start and end and end < start else None
