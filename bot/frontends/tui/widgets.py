"""Styled text, and the widgets that every screen uses."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Input

from ....templates.untrusted import visible
from ....templates.words import say

ALERT, GOOD, BAD, FAINT, KEY = "bold yellow", "green", "bold red", "dim", "bold cyan"


def plain(text: str, style: str = "") -> Text:
    """Makes text for the screen. It reads no markup, and lets no control code through."""
    return Text(visible(text).expandtabs(4), style)


def phrase(name: str, style: str = "", /, **facts: object) -> Text:
    return plain(say(f"tui.{name}", **facts), style)


def keys(name: str, /, **facts: object) -> Text:
    """Makes one line of a template block that has a key and its meaning on each line."""
    lines = [line for line in say(f"tui.{name}", **facts).splitlines() if line]
    pairs = (re.split(r"(?<!\bor) (?!or )", line, maxsplit=1) for line in lines)
    return Text("  ").join(Text.assemble((key, KEY), " ", does) for key, does in pairs)


class Block(NamedTuple):
    text: Text
    lead: Text = Text()  # before its first line; the others are indented to match
    quoted: bool = False  # an agent's words: a bar on every line, so none can pass for ours


GAP = Block(Text())
_BAR = Text("┃ ", KEY)


def _folded(line: Text, room: int) -> Sequence[Text]:
    """Breaks a line by code points: a terminal may draw a cluster wider than Rich counts it."""
    if line.plain.isascii():
        return [line]
    breaks, used = [], 0
    for at, char in enumerate(line.plain.rstrip()):
        # U+FE0F, though a mark, makes an emoji of the letter before it, one cell wider.
        unseen = unicodedata.category(char) in ("Mn", "Me", "Cf") and char != "\ufe0f"
        cells = 0 if unseen else max(1, cell_len(char))
        if used + cells > room:
            breaks.append(at)
            used = 0
        used += cells
    return list(line.divide(breaks))


def bindings(actions: dict[str, str]) -> list[BindingType]:
    """With priority, each key takes effect before the next is read, however fast they come."""
    return [Binding(names, action, priority=True) for names, action in actions.items()]


SCROLLING = {
    "up,k": "move(-1)",
    "down,j": "move(1)",
    "pageup": "page(-1)",
    "pagedown,space": "page(1)",
    "home": "page(-1000000)",
    "end": "page(1000000)",
}


class Document(ScrollView, can_focus=True):
    """Text that wraps and scrolls, and knows whether its end has been on the screen."""

    class Moved(Message):
        pass

    def __init__(self, blocks: Sequence[Block] = ()) -> None:
        super().__init__()
        self._blocks, self._wrapped_at = list(blocks), 0
        self.lines: list[Text] = []

    def show(self, blocks: Sequence[Block], from_top: bool = False) -> None:
        if from_top:
            self.scroll_to(y=0, animate=False, immediate=True)
        self._blocks = list(blocks)
        self._wrap()

    @property
    def below(self) -> int | None:
        """How many lines are further down. None while nothing can be seen."""
        if not (self.lines and self.size.height):
            return None
        return max(0, len(self.lines) - self.size.height - self.scroll_offset.y)

    def move(self, lines: int) -> None:
        # Forced, since its scroll bar may not be laid out yet.
        self.scroll_to(y=self.scroll_offset.y + lines, animate=False, immediate=True, force=True)

    def reveal(self, line: int) -> None:
        above = line - self.scroll_offset.y
        self.move(min(above, max(0, above - self.size.height + 1)))

    def on_resize(self) -> None:
        if self.size.width != self._wrapped_at:
            self._wrap()
        self.post_message(self.Moved())

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Moved())

    def _wrap(self) -> None:
        self._wrapped_at, self.lines = self.size.width, []
        for text, lead, quoted in self._blocks:
            first = _BAR if quoted else lead
            room = self.size.width - first.cell_len - 2  # the scroll bar, and a gap before it
            if room < 2:
                self.lines = []
                break
            if len(text) <= room and text.plain.isascii() and "\n" not in text.plain:
                self.lines.append(Text.assemble(first, text))  # wrapping is slow, and a diff long
                continue
            others = _BAR if quoted else Text(" " * lead.cell_len)
            wrapped = text.wrap(self.app.console, room, overflow="fold")
            for number, line in enumerate(part for at in wrapped for part in _folded(at, room)):
                self.lines.append(Text.assemble(others if number else first, line))
        self.virtual_size = Size(0, len(self.lines))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        at = y + self.scroll_offset.y
        line = self.lines[at] if at < len(self.lines) else Text()
        strip = Strip(line.render(self.app.console)).adjust_cell_length(self.size.width)
        return strip.apply_style(self.rich_style)


class Field(Input, inherit_bindings=False):
    """A line to type in. Each key takes effect at once, so a fast Enter overtakes none."""

    # Enter is its screen's, and Ctrl+C the app's.
    BINDINGS: ClassVar[list[BindingType]] = [
        replace(binding, priority=True)
        for binding in Binding.make_bindings(Input.BINDINGS)
        if binding.key not in ("enter", "ctrl+c")
    ]

    def __init__(self, hint: str, value: str = "") -> None:
        super().__init__(value, placeholder=hint, select_on_focus=False, compact=True)
        self.cursor_blink = False

    def take(self, text: str) -> None:
        """Inserts typed or pasted text, as one line and without control codes."""
        line = " ".join(text.replace("\t", " ").splitlines())
        self.replace(visible(line), *self.selection)
