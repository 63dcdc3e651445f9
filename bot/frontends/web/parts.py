"""The parts of the board's views, each cached until its thread changes."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from ....adapters.store.history import Doing, TimelineTable
from ....supervisor.model.enums import Action
from ....supervisor.model.pages import Page
from ....supervisor.model.task import TaskState
from ....supervisor.model.watch import Watch
from ....supervisor.paging.summary import summarise
from ....templates.untrusted import label
from ....templates.words import say
from ...engine.engine import Engine
from ...engine.views import Json
from ...paging import cards
from ...paging.quoting import Viewer
from . import offers, tasks

AT_ONCE = 200
FRESH_FOR = 60  # the time in a row's words moves on even when the thread does not
MOST_KEPT = 3000
BUTTON_ROOM = 400  # unlike a chat's, these buttons wrap
MOST_SPANS = 120

Span = tuple[float, float, Doing]


class Place(NamedTuple):
    """Where the summary puts one thread, and what the thread adds to the totals."""

    section: str | None
    waiting: tuple[Page, ...]
    interventions: dict[Action, int]
    waited: float
    tokens: int
    task_state: TaskState | None
    names: str  # what a filter looks in


def _names(watch: Watch, excerpts: bool) -> str:
    task, title = watch.task, cards.named(watch, excerpts).title or ""
    where = f"{task.id} {task.project}" if task else watch.cwd.rpartition("/")[2]
    branch = "" if task else watch.branch or ""
    return f"{watch.handle} {title} {where} {branch} {watch.host}".casefold()


def _place(watch: Watch, since: float, now: float, excerpts: bool) -> Place:
    alone = summarise([watch], since, now)
    waiting = tuple(page for _, page in alone.waiting)
    section = next((name for name, listed in alone.sections.items() if listed), None)
    if watch.watched and not (section or waiting):
        section = "other"
    totals = alone.interventions, alone.waited, alone.tokens
    return Place(
        section, waiting, *totals, watch.task and watch.task_state, _names(watch, excerpts)
    )


class Parts:
    """Caches each thread's row and place, and each page's card."""

    def __init__(self, engine: Engine, viewer: Viewer) -> None:
        self.viewer = replace(viewer, button_room=BUTTON_ROOM, tells_how_to_reply=False)
        self._engine, self._clock = engine, engine.clock
        self._places: dict[int, dict[str, Place]] = {}  # by hours and handle, the oldest first
        self._table = TimelineTable(engine.store.db)
        self._kept: dict[str, dict[object, tuple[float, Json]]] = {}  # by handle

    def forget(self, handle: str) -> None:
        self._kept.pop(handle, None)
        for places in self._places.values():
            places.pop(handle, None)

    async def places(self, hours: int) -> dict[str, Place]:
        """Returns the places for the last `hours`. It has every thread until the caller awaits.

        Summing up 5,000 threads for every update would hold up a page for tens of milliseconds.
        """
        watches, places = self._engine.watches, self._places.setdefault(hours, {})

        def fill(handles: Iterable[str]) -> None:
            now = self._clock.now()
            for watch in filter(None, map(watches.get, handles)):
                places[watch.handle] = _place(watch, now - hours * 3600, now, self.viewer.excerpts)

        for handle in list(islice(places, AT_ONCE)):  # time alone moves a thread too
            del places[handle]
        missing = [handle for handle in watches if handle not in places]
        while len(missing) > 2 * AT_ONCE:
            fill(missing.pop() for _ in range(AT_ONCE))
            await asyncio.sleep(0)
        fill([handle for handle in watches if handle not in places])
        return places

    def _keep(self, watch: Watch, key: object, make: Callable[[], Json]) -> Json:
        if len(self._kept) > MOST_KEPT:
            self._kept.clear()
        kept, now = self._kept.setdefault(watch.handle, {}), self._clock.now()
        if key not in kept or abs(now - kept[key][0]) > FRESH_FOR:
            kept[key] = now, make()
        return kept[key][1]

    def row(self, watch: Watch, hours: int) -> Json:
        return self._keep(watch, hours, lambda: self._row(watch, hours))

    def card(self, watch: Watch, page: Page) -> Json:
        return self._keep(watch, page.id, lambda: self._card(watch, page))

    def _row(self, watch: Watch, hours: int) -> Json:
        now, task, excerpts = self._clock.now(), watch.task, self.viewer.excerpts
        folder = watch.cwd.rstrip("/").rpartition("/")[2] or "/"
        return {
            "handle": watch.handle,
            "title": (title := cards.named(watch, excerpts).title) and label(title, 200),
            "branch": not task and watch.branch and label(watch.branch, 60),
            "project": label(task.project if task else folder, 60),
            "task": task and tasks.row(self._engine, watch, self.viewer),
            "host": label(watch.host, 80),
            "state": watch.state if watch.watched else "unwatched",
            "note": say("board.outcome", watch=watch),
            **_timeline(self._table, watch.handle, now - hours * 3600, now),
        }

    def _card(self, watch: Watch, page: Page) -> Json:
        viewer, rule = self.viewer, self._engine.peek(watch).moment.rule
        body = cards.page_card(watch, page, viewer, None, self._engine.policy.timezone).sections[1:]
        return {
            "id": page.id,
            "handle": watch.handle,
            "kind": page.cause.kind,
            "since": page.cause.since,
            "headline": say(f"pages.{page.cause.kind}", watch=watch, cause=page.cause),
            "sections": [{"style": section.style, "text": section.text} for section in body],
            **offers.of_page(watch, page, viewer, rule.steer_notes),
        }


def _timeline(table: TimelineTable, handle: str, start: float, now: float) -> Json:
    """Returns a thread's spans. The current one has no end, so that the browser can extend it."""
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
    """Merges each run of spans that are too short to see into one, named for its largest share."""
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
