"""The morning board: what waits on a person, then the summary's sections. Every list is bounded."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from ...supervisor.summary import summarise
from ...supervisor.watch import Watch
from ...templates.words import say
from ..commands import status
from ..commands.context import Bot
from ..paging.schedule import period_start
from ..views import Json
from .parts import Parts

AT_FIRST = 15
MOST = 200  # of one section; the filter finds the rest
MOST_CONDITIONS = 8


class Wish(BaseModel):
    """What one open page is looking at."""

    model_config = ConfigDict(extra="forbid")

    view: Annotated[str, Field(pattern=r"^(board|catalog|t\d{1,12})$")] = "board"
    hours: Annotated[int, Field(ge=1, le=168)] = 12
    filter: Annotated[str, Field(max_length=200)] = ""
    most: Annotated[dict[str, Annotated[int, Field(ge=1, le=MOST)]], Field(max_length=20)] = {}


def _matches(watch: Watch, words: list[str]) -> bool:
    project = watch.cwd.rpartition("/")[2]
    text = f"{watch.handle} {watch.title or ''} {project} {watch.host}".casefold()
    return all(word in text for word in words)


def morning(bot: Bot, parts: Parts, wish: Wish) -> dict[str, Json]:
    """In named parts, so that only those that change are sent again."""
    engine, now, words = bot.engine, bot.engine.clock.now(), wish.filter.casefold().split()
    watches = [w for w in engine.watches.values() if not words or _matches(w, words)]
    # By the hours shown, not since the last summary, which would empty the board at 08:00.
    summary = summarise(watches, now - wish.hours * 3600, now)
    placed = {watch.handle for listed in summary.sections.values() for watch in listed}
    placed.update(watch.handle for watch, _ in summary.waiting)
    other = [watch for watch in watches if watch.watched and watch.handle not in placed]

    view: dict[str, Json] = {}
    waiting = summary.waiting[: wish.most.get("waiting", AT_FIRST)]
    for watch, page in waiting:
        view[f"page:{page.id}"] = parts.card(watch, page)
        view[watch.handle] = parts.row(watch, wish.hours)
    sections = []
    for name, listed in (summary.sections | {"other": other}).items():
        shown = listed[: -wish.most.get(name, AT_FIRST) - 1 : -1]  # the newest first
        view |= {watch.handle: parts.row(watch, wish.hours) for watch in shown}
        if listed:
            heading, handles = say("board.heading", name=name), [w.handle for w in shown]
            sections.append(
                {"name": name, "heading": heading, "total": len(listed), "rows": handles}
            )
    view["board"] = {
        "waiting": {"total": len(summary.waiting), "pages": [page.id for _, page in waiting]},
        "sections": sections,
        "most": MOST,
        "filter": wish.filter,
    }
    view["totals"] = {"since": period_start(engine), "text": say("summary.totals", summary=summary)}
    conditions = status.conditions(bot, parts.reader.prefix).splitlines()
    if more := len(conditions[MOST_CONDITIONS:]):
        conditions[MOST_CONDITIONS:] = [say("replies.more", number=more)]
    view["conditions"] = {"lines": conditions}
    return view
