"""A thread's timeline as a bounded list of spans, and the same in words."""

from collections import Counter

from ....adapters.store.timeline import Doing, TimelineTable
from ....templates.words import say
from ...engine.views import Json

MOST_SPANS = 120

Span = tuple[float, float, Doing]


def night(table: TimelineTable, handle: str, start: float, now: float) -> Json:
    """A span that still goes on has no end, so the page can draw it on without being told."""
    changes = table.since(handle, start)
    ends = [at for at, _ in changes[1:]] + [now]
    spans = [(at, end, what) for (at, what), end in zip(changes, ends, strict=False)]
    seconds = dict.fromkeys(Doing, 0.0)
    for at, end, what in spans:
        seconds[what] += end - at
    if len(spans) > MOST_SPANS:
        spans = [*_coarse(spans[:-1]), spans[-1]]
    drawn = [
        [round(at), None if number == len(spans) else round(end), what]
        for number, (at, end, what) in enumerate(spans, 1)
        if what is not Doing.IDLE and (end > at or number == len(spans))
    ]
    totals = {what: total for what, total in seconds.items() if total and what is not Doing.IDLE}
    return {"spans": drawn, "spent": say("board.spent", totals=totals)}


def _coarse(spans: list[Span]) -> list[Span]:
    """Runs of spans too short to see become one, of what filled most of it."""
    shortest = (spans[-1][1] - spans[0][0]) / (MOST_SPANS / 2 - 1)
    merged: list[Span] = []
    run: Counter[Doing] = Counter()

    def close(end: float) -> None:
        if run:
            merged.append((end - run.total(), end, run.most_common(1)[0][0]))
            run.clear()

    for at, end, what in spans:
        if end - at >= shortest > 0:
            close(at)
        run[what] += end - at  # pyright: ignore[reportArgumentType]
        if run.total() >= shortest > 0:
            close(end)
    close(spans[-1][1])
    return merged
