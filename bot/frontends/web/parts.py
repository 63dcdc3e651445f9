"""A thread's row and a page's card, kept until the thread changes."""

from collections.abc import Callable
from dataclasses import replace

from ....adapters.store.timeline import TimelineTable
from ....supervisor.model.commands import Command, Verb
from ....supervisor.model.enums import Action, Reason
from ....supervisor.model.pages import Page
from ....supervisor.model.watch import Watch
from ....templates.untrusted import label
from ....templates.words import say
from ...engine.engine import Engine
from ...engine.views import Json
from ...paging import cards
from . import spans
from .actions import offer
from .places import Places

FRESH_FOR = 60  # the time in a row's words moves on even when the thread does not
MOST_KEPT = 3000
BUTTON_ROOM = 400  # unlike a chat's, these buttons wrap


class Parts:
    def __init__(self, engine: Engine, viewer: cards.Viewer) -> None:
        self.viewer = replace(viewer, button_room=BUTTON_ROOM)
        self._engine, self._clock = engine, engine.clock
        self._places: dict[int, Places] = {}  # by hours
        self._attached: set[str] = set()
        self._table = TimelineTable(engine.store.db)
        self._kept: dict[str, dict[object, tuple[float, Json]]] = {}  # by handle

    def forget(self, handle: str) -> None:
        self._kept.pop(handle, None)
        for places in self._places.values():
            places.forget(handle)

    def notice_links(self) -> None:
        """A node that goes silent changes its threads, and no step tells of it."""
        attached = {link for link, host in self._engine.link_states.items() if host.attached}
        if changed := attached ^ self._attached:
            self._attached = attached
            for watch in self._engine.watches.values():
                if watch.link in changed:
                    self.forget(watch.handle)

    def places(self, hours: int) -> Places:
        return self._places.setdefault(hours, Places(self._engine, hours))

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
        now = self._clock.now()
        return {
            "handle": watch.handle,
            "title": watch.title and label(watch.title, 200),
            "project": label(watch.cwd.rstrip("/").rpartition("/")[2] or "/", 60),
            "host": label(watch.host, 80),
            "state": watch.state if watch.watched else "unwatched",
            "note": say("board.outcome", watch=watch),
            **spans.night(self._table, watch.handle, now - hours * 3600, now),
        }

    def _card(self, watch: Watch, page: Page) -> Json:
        viewer, request = self.viewer, page.cause.request
        footer = cards.page_card(watch, page, viewer, None).sections[-1]
        # With nothing on offer, the card does not tell how to reply in a chat.
        body = cards.page_card(watch, replace(page, offers=()), viewer, None).sections[1:-1]
        asks = request and request.takes_words
        typed = (
            asks and viewer.excerpts and not page.cause.withheld and Action.ANSWER in page.offers
        )
        answer = Command(
            Verb.ANSWER, watch.handle, Reason.USER_REQUEST, page=page.id, revision=page.revision
        )
        return {
            "id": page.id,
            "handle": watch.handle,
            "kind": page.cause.kind,
            "since": page.cause.since,
            "headline": say(f"pages.{page.cause.kind}", watch=watch, cause=page.cause),
            "sections": [{"style": section.style, "text": section.text} for section in body],
            "footer": footer.text,
            "choices": [
                {"label": name, "press": offer(command)}
                for name, command in cards.choices(watch, page, viewer)
            ],
            "answer": offer(answer) if typed else None,
        }
