"""Which threads have ended, and the few facts by which one is found without being loaded."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from ..model.enums import Sight, Source, State, Verdict
from ..model.pages import WAITS_ON_A_PERSON
from ..model.task import Task
from ..model.watch import Watch
from ..paging.summary import has_a_period_to_close, heading
from .forgetting import is_over, last_active_at


def has_ended(watch: Watch) -> bool:
    """Whether the thread needs nothing until its agent or a person returns to it."""
    if watch.remote or (watch.task and (watch.watched or watch.running or not watch.task.closed)):
        return False
    if not watch.watched:
        return not (watch.open_pages or watch.pending or watch.requests)
    silent = watch.source is Source.TRANSCRIPT and watch.sight is Sight.LIVE
    left = silent or watch.sight in (Sight.UNLOADED, Sight.FOREIGN)
    return left and is_over(watch, source_runs=True)


@dataclass(frozen=True, slots=True)
class Ended:
    handle: str
    host: str
    thread_id: str
    source: Source
    cwd: str
    pid: int | None
    watched: bool
    sight: Sight
    state: State
    active_at: float
    task: Task | None  # without its texts
    judged_tree: str | None  # that of `Watch.judged`
    outdated: bool
    in_review: bool
    can_be_shown: bool  # a page that waited for a person is not settled
    always_listed: bool  # in summaries, however long ago it ended
    has_a_period_to_close: bool

    @classmethod
    def of(cls, watch: Watch) -> Self:
        pages = watch.pages.values()
        return cls(
            watch.handle,
            watch.host,
            watch.thread_id,
            watch.source,
            watch.cwd,
            watch.pid,
            watch.watched,
            watch.sight,
            watch.state,
            max(last_active_at(watch), watch.progress.last_productive_at or 0),
            watch.task and replace(watch.task, text="", note=None),
            watch.judged and watch.judged.tree,
            watch.work.outdated,
            in_review=watch.verdict is Verdict.NEEDS_REVIEW,
            can_be_shown=any(p.cause.kind in WAITS_ON_A_PERSON and not p.settled for p in pages),
            always_listed=watch.watched and heading(watch, math.inf) is not None,
            has_a_period_to_close=has_a_period_to_close(watch),
        )

    @property
    def node(self) -> None:
        """A gateway keeps its copies of a node's threads in memory."""

    @property
    def link(self) -> str:
        return self.source.link(self.host)

    def is_listed(self, since: float) -> bool:
        """Whether a summary of that period may list it."""
        return self.always_listed or self.active_at >= since


Wanted = Callable[[Ended], object]


def every(_: Ended) -> bool:
    return True
