"""The screen that shows a thread's diff, with the verifier's output beside or below it."""

import json
from collections.abc import Iterator
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import ModalScreen
from textual.widgets import Static

from . import panes
from .client import Client, Down, Json
from .widgets import (
    ALERT,
    BAD,
    FAINT,
    GAP,
    SCROLLING,
    Block,
    Document,
    bindings,
    keys,
    phrase,
    plain,
)

_STYLES = {"file": "bold", "header": FAINT, "hunk": "cyan", "added": "green", "removed": "red"}


def _blocks(diff: Json) -> Iterator[Block]:
    yield from (Block(plain(note, ALERT)) for note in diff["notes"])
    for number, (kind, text) in enumerate(diff["runs"]):
        style = _STYLES.get(kind, "")
        if kind == "file" and number:
            yield GAP
        # The mark has a column of its own, so a wrapped line cannot pass for another kind.
        mark = 1 if kind in ("added", "removed", "same") else 0
        for line in text.split("\n"):
            yield Block(plain(line[mark:], style), plain(line[:mark], style))


class DiffScreen(ModalScreen[None]):
    AUTO_FOCUS = "#diff"
    HORIZONTAL_BREAKPOINTS: list[tuple[int, str]] | None = [(0, "narrow"), (120, "wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = bindings(
        {
            "escape,q": "dismiss",
            "tab,shift+tab": "app.focus_next",
            **SCROLLING,
        }
    )

    def __init__(self, client: Client, row: Json, page: str | None) -> None:
        super().__init__()
        self._client, self._row, self._page = client, row, page
        self._diff, self._checks = Document([Block(phrase("reading_diff", FAINT))]), Document()
        self._diff.id, self._checks.id = "diff", "checks"

    def compose(self) -> ComposeResult:
        yield Static(Text.assemble(" ", panes.heading(self._row).text))
        with Container(id="panes"):
            yield self._diff
            yield self._checks
        yield Static(keys("diff_keys"), classes="keys")

    def on_mount(self) -> None:
        self._checks.display = False
        self.run_worker(self._load())

    async def _load(self) -> None:
        about = {"thread": self._row["handle"], "page": self._page}
        try:
            diff = await self._client.ask("diff", json.dumps(about))
        except Down as down:
            diff = {"ok": False, "message": str(down)}
        if not diff["ok"]:
            self._diff.show([Block(plain(diff["message"], BAD))])
            return
        if diff["verification"]:
            self._checks.display = True
            self._checks.show(panes.verification(diff["verification"]))
        self._diff.show(list(_blocks(diff)))

    @property
    def _reading(self) -> Document:
        return self._checks if self.focused is self._checks else self._diff

    def action_move(self, lines: int) -> None:
        self._reading.move(lines)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self._reading.size.height - 1))
