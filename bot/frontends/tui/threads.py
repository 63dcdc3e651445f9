"""The list of threads. Its cursor is on a thread, not on a line, and only a key moves it."""

import math

from rich.text import Text
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from ....templates.words import duration
from .client import Json
from .widgets import ALERT, BAD, FAINT, GOOD, phrase, plain

Place = tuple[float, float]

STATE_STYLES = {"attention": ALERT, "failed": BAD, "progressing": "cyan", "terminal": GOOD}
STATE_STYLES |= {"running": "cyan", "verified": GOOD}  # a task's


def name_of(row: Json) -> str:
    return " · ".join(filter(None, (row["project"], row["task"], row["title"])))


def _place(row: Json) -> Place:
    """Sorts the longest wait first, and the other threads by state and then the newest first."""
    if row["waits"]:
        return -math.inf, row["waits"]
    number = int(row["handle"][1:])
    return row["rank"], number if row["task"] else -number  # tasks keep the queue's order


def _cell(text: str, width: int, style: str = "") -> Text:
    cell = plain(" ".join(text.split()), style)
    cell.truncate(max(1, width - 1), overflow="ellipsis", pad=True)
    return Text.assemble(cell, " ")


class Threads(Widget, can_focus=True):
    """Draws only the lines in view, however many threads there are."""

    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.rows: dict[str, Json] = {}
        self.order: list[str] = []
        self.selected: Json | None = None  # it outlives its thread's watch
        self.live, self._now = False, 0.0
        self._words: list[str] = []
        self._held: Place = (0, 0)  # the selected row does not sink once it is dealt with
        self._top = self._handle_width = 0

    @property
    def index(self) -> int:
        return self.order.index(self.selected["handle"]) if self.selected else 0

    def take(self, update: Json) -> None:
        rows = update["rows"] if update["whole"] else self.rows | update["rows"]
        self.rows = {handle: row for handle, row in rows.items() if row}
        self._now = update["now"]
        if self.selected:
            gone = self.selected | {"waits": None, "state": "", "note": phrase("unwatched").plain}
            self.selected = self.rows.get(self.selected["handle"], gone)
        line = self.index - self._top
        self._arrange()
        if self.selected is None and self.order:
            self.select(self.order[0])
        elif self._top:  # at the top, what newly waits should come into view instead
            self._top = self.index - line
        self._reveal()

    def filter(self, text: str) -> None:
        if (words := text.casefold().split()) == self._words:
            return
        self._words = words
        handle = self.selected and self.selected["handle"]
        self.selected, self._top = None, 0
        self._arrange()
        named = text.strip().lower()
        self.select(next((h for h in (named, handle, *self.order[:1]) if h in self.order), None))

    def move(self, lines: int) -> None:
        if self.order:
            self.select(self.order[max(0, min(len(self.order) - 1, self.index + lines))])

    def next_waiting(self) -> bool:
        after = self.index + 1
        around = self.order[after:] + self.order[:after]
        handle = next((h for h in around if self.rows.get(h, {}).get("waits")), None)
        if handle:
            self.select(handle)
        return handle is not None

    def select(self, handle: str | None) -> None:
        if handle is None or handle in self.rows:
            self.selected = self.rows[handle] if handle else None
            self._held = _place(self.selected) if self.selected else (0, 0)
            self._arrange()
        self._reveal()
        self.post_message(self.Moved())

    def _matches(self, row: Json) -> bool:
        fields = ("handle", "task", "project", "title", "host", "state", "note")
        text = " ".join(row[field] for field in fields).casefold()
        return all(word in text or word == row["id"] for word in self._words)

    def _arrange(self) -> None:
        rows = filter(self._matches, self.rows.values()) if self._words else self.rows.values()
        places = {row["handle"]: _place(row) for row in rows}
        if self.selected:
            self._held = places[self.selected["handle"]] = min(self._held, _place(self.selected))
        self.order = sorted(places, key=places.__getitem__)
        self._handle_width = max(map(len, self.order), default=0)

    def _reveal(self) -> None:
        index, height = self.index, max(1, self.size.height)
        self._top = max(0, index - height + 1, min(self._top, index, len(self.order) - height))
        self.refresh()

    def on_resize(self) -> None:
        self._reveal()

    def render_line(self, y: int) -> Strip:
        at, line = self._top + y, Text()
        if at < len(self.order):
            handle = self.order[at]
            chosen = self.selected if self.selected and handle == self.selected["handle"] else None
            line = self._line(chosen or self.rows[handle], chosen is not None)
        elif at == 0 and self.live:
            line = Text.assemble(" ", phrase("no_match" if self.rows else "no_threads", FAINT))
        strip = Strip(line.render(self.app.console)).adjust_cell_length(self.size.width)
        return strip.apply_style(self.rich_style)

    def _line(self, row: Json, chosen: bool) -> Text:
        waits, room = row["waits"], self.size.width - self._handle_width - 4 - 12 - 8
        wide = room * 11 // 20
        waited = duration(max(60, self._now - waits)) if waits and self._now - waits >= 60 else ""
        line = Text.assemble(
            ">" if chosen else " ",
            ("● ", ALERT) if waits else "  ",
            _cell(row["handle"], self._handle_width + 1, "bold"),
            _cell(name_of(row), wide),
            _cell(row["state"], 12, STATE_STYLES.get(row["state"], FAINT)),
            _cell(
                row["note"].removeprefix(f"{row['state']}: "),
                room - wide + (0 if waited else 8),
                ALERT if waits else "",
            ),
            f"{waited:>7} " if waited else "",
        )
        if chosen:
            line = Text.assemble((line.plain, "bold reverse" if self.has_focus else "bold"))
        if not self.live:
            line.stylize(FAINT)
        return line
