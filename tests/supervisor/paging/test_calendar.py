from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from threadwarden.supervisor.paging.calendar import last_time, next_time, window_end


@pytest.mark.parametrize("zone", [ZoneInfo("Europe/Berlin"), ZoneInfo("America/New_York")], ids=str)
@pytest.mark.parametrize("at", [time(0), time(0, 30), time(1, 30), time(2, 30), time(8)], ids=str)
def test_a_time_comes_once_on_every_day_of_a_year(zone, at):
    now, days = datetime(2026, 12, 31, 23, tzinfo=zone).timestamp(), []
    for _ in range(365):
        now = next_time(now, [at], zone)
        assert last_time(now + 3700, [at], zone) == now
        days.append(datetime.fromtimestamp(now, zone).date())

    assert days == [date(2027, 1, 1) + timedelta(days=n) for n in range(365)]


@pytest.mark.parametrize(("hour", "left"), [(22, None), (23, 8), (3, 4), (7, None)])
def test_a_window_may_span_midnight(hour, left):
    zone = ZoneInfo("Europe/Berlin")
    now = datetime(2027, 1, 5, hour, tzinfo=zone).timestamp()

    assert window_end(now, (time(23), time(7)), zone) == (left and now + 3600 * left)
