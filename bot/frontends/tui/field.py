"""A line to type in. Each key takes effect at once, so a fast Enter overtakes none."""

from dataclasses import replace
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Input

from ....templates.untrusted import visible


class Field(Input, inherit_bindings=False):
    # Enter is its screen's, and Ctrl+C the app's.
    BINDINGS: ClassVar[list[BindingType]] = [
        replace(binding, priority=True)
        for binding in Binding.make_bindings(Input.BINDINGS)
        if binding.key not in ("enter", "ctrl+c")
    ]

    def __init__(self, hint: str, most: int = 0) -> None:
        super().__init__(placeholder=hint, max_length=most, select_on_focus=False, compact=True)
        self.cursor_blink = False

    def take(self, text: str) -> None:
        """A paste keeps all its lines, as one, and no control code."""
        line = " ".join(text.replace("\t", " ").splitlines())
        self.replace(visible(line), *self.selection)
