"""The Textual app. It uses the terminal's own colours."""

from pathlib import Path

from textual.app import App
from textual.binding import Binding

from .home import Home
from .link import Link


class Tui(App[None]):
    TITLE = "Threadwarden"
    CSS_PATH = "tui.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+c", "quit", priority=True)]  # noqa: RUF012

    def __init__(self, state_dir: Path) -> None:
        super().__init__()
        self._link = Link(state_dir)
        self.theme, self.animation_level = "ansi-dark", "none"

    def get_default_screen(self) -> Home:
        return Home(self._link)
