"""The Textual app. It uses the terminal's own colours."""

from pathlib import Path

from textual import events
from textual.app import App
from textual.binding import Binding

from .dialog import Dialog
from .field import Field
from .home import Home
from .link import Link


class Tui(App[None]):
    TITLE = "Threadwarden"
    CSS_PATH = "tui.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+c", "quit", priority=True)]  # noqa: RUF012

    def __init__(self, state_dir: Path) -> None:
        super().__init__(ansi_color=True)  # without it, NO_COLOR gives black on black
        self._link = Link(state_dir)
        self.theme, self.animation_level = "ansi-dark", "none"

    def get_default_screen(self) -> Home:
        return Home(self._link)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and isinstance(self.focused, Field):
            if isinstance(event, events.Paste):
                return self.focused.take(event.text)
            if event.is_printable and event.character:
                return self.focused.take(event.character)
        if isinstance(event, events.Key) and event.key == "enter" and self._too_early(event):
            return None
        return await super().on_event(event)

    def _too_early(self, key: events.Key) -> bool:
        """By when it was pressed: on a busy machine, it may be handled much later."""
        return isinstance(self.screen, Dialog) and key.time < self.screen.ready_since
