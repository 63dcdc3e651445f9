"""The morning board: what waits on a person, then the summary's sections. Every list is bounded."""

from collections.abc import Container
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from ....supervisor.model.watch import Watch
from ....supervisor.paging.summary import SECTIONS, Summary
from ....templates.words import say
from ...commands import status
from ...commands.context import Bot
from ...engine.views import Json
from ...paging.schedule import period_start
from .parts import Parts

AT_FIRST = 15
MOST = 200  # of one section; the filter finds the rest
MOST_CONDITIONS = 8


class Wish(BaseModel):
    """What one open page is looking at."""

    model_config = ConfigDict(extra="forbid")

    view: Annotated[str, Field(pattern=r"^(board|catalog|t\d{1,12})$")] = "board"
    hours: Literal[1, 12, 24, 168] = 12
    filter: Annotated[str, Field(max_length=200)] = ""
    most: Annotated[dict[str, Annotated[int, Field(ge=1, le=MOST)]], Field(max_length=20)] = {}


def _matches(watch: Watch, words: list[str]) -> bool:
    project = watch.cwd.rpartition("/")[2]
    text = f"{watch.handle} {watch.title or ''} {project} {watch.host}".casefold()
    return all(word in text for word in words)


async def _summary(bot: Bot, parts: Parts, wish: Wish) -> Summary:
    """Of the hours shown: since the last scheduled one, the board would empty at 08:00."""
    places, words = await parts.places(wish.hours).current(), wish.filter.casefold().split()
    sections = {name: [] for name in (*SECTIONS, "other")}
    summary = Summary(period_start(bot.engine), bot.engine.clock.now(), sections=sections)
    for handle, watch in bot.engine.watches.items():
        if words and not _matches(watch, words):
            continue
        section, waiting, interventions, waited, tokens = places[handle]
        if section:
            sections[section].append(watch)
        for page in waiting:
            summary.waiting.append((watch, page))
        if interventions:
            summary.interventions.update(interventions)
        summary.waited += waited
        summary.tokens += tokens
    summary.waiting.sort(key=lambda item: item[1].cause.since)
    return summary


async def morning(bot: Bot, parts: Parts, wish: Wish, sent: Container[str]) -> dict[str, Json]:
    """In named parts, so that only those that change are sent again."""
    summary = await _summary(bot, parts, wish)
    view: dict[str, Json] = {}
    room = wish.most.get("waiting", AT_FIRST)
    waiting = [  # an older page that comes late pushes none out: gone must mean settled
        (watch, page)
        for place, (watch, page) in enumerate(summary.waiting[:MOST])
        if place < room or f"page:{page.id}" in sent
    ]
    for watch, page in waiting:
        view[f"page:{page.id}"] = parts.card(watch, page)
        view[watch.handle] = parts.row(watch, wish.hours)
    sections = []
    for name, listed in summary.sections.items():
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
    view["totals"] = {"since": summary.since, "text": say("summary.totals", summary=summary)}
    conditions = status.conditions(bot, parts.viewer.prefix).splitlines()
    if more := len(conditions[MOST_CONDITIONS:]):
        conditions[MOST_CONDITIONS:] = [say("replies.more", number=more)]
    view["conditions"] = {"lines": conditions}
    return view
