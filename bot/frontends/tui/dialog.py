"""A text with buttons under it. Neither changes while it is open, and no button starts chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.events import Event
from textual.screen import ModalScreen
from textual.widgets import Static

from ....templates.words import say
from .widgets import ALERT, BAD, FAINT, KEY, Block, Document, Field, bindings, keys, phrase, plain

SETTLE = 0.7  # as on the board: a key that was already on its way presses nothing
_FRAME = 3  # lines: two of border, and the notice


@dataclass(frozen=True)
class Choice:
    label: str
    act: Callable[[str], object]  # given what was typed in the field
    approves: bool = False  # so the whole text must have been on the screen


@dataclass(frozen=True)
class Limit:
    what: str
    most: int


class Dialog(ModalScreen[None]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = bindings(
        {
            "escape,q": "close",
            "enter": "press",
            "tab,shift+tab": "field",
            "left": "choose(-1)",
            "right": "choose(1)",
            "up,k": "vertical(-1)",
            "down,j": "vertical(1)",
            "pageup": "page(-1)",
            "pagedown,space": "page(1)",
            "home": "page(-1000000)",
            "end": "page(1000000)",
            **{str(number % 10): f"pick({number - 1})" for number in range(1, 11)},
        }
    )

    def __init__(
        self,
        blocks: Sequence[Block],
        choices: Sequence[Choice] = (),
        *,
        field: Field | None = None,
        typed: Callable[[str], object] | None = None,  # without it, the field goes with a button
        limit: Limit | None = None,  # of the field
        stands: Callable[[], bool] = lambda: True,
        menu: bool = False,  # asked for by a key: one button a line, and ready at once
    ) -> None:
        super().__init__()
        self.document, self._choices = Document(blocks), choices
        self._field, self._typed, self._stands, self._menu = field, typed, stands, menu
        self._buttons, self._notice, self._keys = Static(), Static(), Static(classes="keys")
        self._frame = Vertical(classes="frame menu" if menu else "frame")
        self._limit = limit
        self._chosen: int | None = None
        self._read = self._lapsed = self._done = self._down = False
        self.ready, self.ready_since = menu or not (choices or field), 0.0
        self.document.can_focus = False

    def compose(self) -> ComposeResult:
        with self._frame:
            yield self.document
            yield self._notice
            yield self._buttons
            if self._field:
                yield self._field
        yield self._keys

    def on_mount(self) -> None:
        self._buttons.display = bool(self._choices)
        self._draw()
        if not self.ready:
            self.call_after_refresh(self.set_timer, SETTLE, self._settled)

    def _settled(self) -> None:
        self.ready, self.ready_since = True, Event().time
        self._draw()

    def check(self) -> None:
        """Checks that the dialog's subject is still open. A dialog that has lapsed stays so."""
        if not self._lapsed and not self._stands():
            self._lapsed = True
            self._draw()

    def set_down(self, down: bool) -> None:
        """While the daemon is down nothing is sent, and what was typed stays."""
        if down != self._down and (self._choices or self._field):
            self._down = down
            self._draw()

    @property
    def _usable(self) -> bool:
        return self.ready and not (self._lapsed or self._down)

    @property
    def _too_long(self) -> str:
        """Why the field's text cannot be sent, if it cannot."""
        length = len(self._field.value.strip()) if self._field else 0
        if self._limit and length > self._limit.most:
            return say("refusals.too_long", length=length, **vars(self._limit))
        return ""

    def on_input_changed(self, event: Field.Changed) -> None:
        event.stop()
        self._draw()

    def on_document_moved(self) -> None:
        self._read |= self.document.below == 0
        self._draw()

    def _offered(self, choice: Choice) -> bool:
        return self._usable and (self._read or not choice.approves)

    def _draw(self) -> None:
        buttons = []
        for number, choice in enumerate(self._choices):
            style = "bold" if self._offered(choice) else FAINT
            marks = "><" if number == self._chosen else "[]"
            button = plain(f"{marks[0]}{choice.label}{marks[1]}", style)
            if number == self._chosen:
                button.stylize("reverse")
            digit = f"{(number + 1) % 10} " if number < 10 else ""
            buttons.append(Text.assemble((digit, KEY), button))
        crowded = sum(button.cell_len + 3 for button in buttons) > self.document.size.width
        rows = buttons if self._menu or crowded or not buttons else [Text("   ").join(buttons)]
        self._buttons.update(Text("\n").join(rows))
        if self.document.lines:  # no taller than it needs, so the buttons are next to the text
            needed = len(self.document.lines) + len(rows) + bool(self._field) + _FRAME
            self._frame.styles.max_height = needed
        locked = not self._read and any(choice.approves for choice in self._choices)
        if self._lapsed:
            self._notice.update(phrase("lapsed", BAD))
        elif self._down:
            self._notice.update(phrase("dialog_down", BAD))
        elif self._too_long:
            self._notice.update(plain(self._too_long, BAD))
        elif below := self.document.below:
            self._notice.update(phrase("below", ALERT, lines=below, locked=locked))
        else:
            self._notice.update("")
        facts = {"typing": self.focused is not None, "field": bool(self._field), "menu": self._menu}
        facts["usable"] = self._usable
        self._keys.update(keys("dialog_keys", total=len(self._choices), **facts))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.focused is None or action in ("close", "press", "field", "vertical")

    def action_close(self) -> None:
        if not self._done:
            self._done = True
            self.dismiss()

    def action_field(self) -> None:
        self.set_focus(None if self.focused else self._field)
        if self._typed:
            self._chosen = None
        self._draw()

    def action_pick(self, index: int) -> None:
        if index < len(self._choices):
            self._chosen = index
            self._draw()

    def action_choose(self, step: int) -> None:
        if self._choices:
            start = self._chosen if self._chosen is not None else -1 if step > 0 else 0
            self.action_pick((start + step) % len(self._choices))

    def action_vertical(self, step: int) -> None:
        if self._menu:
            self.action_choose(step)
        else:
            self.document.move(step)

    def action_page(self, pages: int) -> None:
        self.document.move(pages * max(1, self.document.size.height - 1))

    def action_press(self) -> None:
        if not (self._choices or self._field):
            self.action_close()
        elif self._typed and self._field and self.focused:
            if self._field.value.strip() and self._usable:
                self._finish(self._typed)
        elif self._chosen is not None and self._offered(self._choices[self._chosen]):
            self._finish(self._choices[self._chosen].act)

    def _finish(self, act: Callable[[str], object]) -> None:
        sends_text = self._typed in (None, act)
        if not self._done and self.is_active and not (sends_text and self._too_long):
            self.action_close()
            act(self._field.value.strip() if self._field else "")
