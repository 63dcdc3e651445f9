"""The TUI's command line, which lists the verbs that match what is typed."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Static

from ....supervisor.model.enums import Refusal
from ....supervisor.model.verbs import Type, Verb
from ....templates.words import say
from ...commands import grammar
from .widgets import BAD, Block, Document, Field, keys, plain


class Palette(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", priority=True),
        Binding("enter", "send", priority=True),
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
        Binding("tab", "complete", priority=True),
    ]

    def __init__(self, handle: str | None, carry_out: Callable[[str], Awaitable[None]]) -> None:
        super().__init__()
        self._handle, self._carry_out = handle, carry_out
        self._field, self._list, self._form = Field(say("tui.command_hint")), Document(), Static()
        self._list.can_focus = False
        self.found: list[Verb] = []
        self._at = 0

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame"):
            yield self._field
            yield self._form
            yield self._list
        yield Static(keys("palette_keys"), classes="keys")

    def on_mount(self) -> None:
        self.set_focus(self._field)
        self._narrow()

    def on_input_changed(self, event: Field.Changed) -> None:
        event.stop()
        self._narrow()

    def _narrow(self) -> None:
        word, space, _ = self._field.value.lstrip(" :/").lower().partition(" ")
        word, (exact, _) = word.replace("_", "-"), Verb.of(self._field.value.lstrip(" :/").split())
        found = [v for v in Verb if word in f"{v} {v.help.lower()}"]
        found.sort(key=lambda v: (v is not exact, not v.startswith(word)))
        found = found if not space else [exact] if exact else []
        if found != self.found:
            self.found, self._at = found, 0
        self._draw()

    def _picked(self) -> Verb | None:
        return self.found[self._at] if self.found else None

    def _too_long(self) -> str:
        """Says so here, where the text can still be shortened. The daemon refuses all else."""
        try:
            grammar.parse(grammar.split(self._field.value.strip().lstrip(":")))
        except Refusal as refusal:
            if refusal.why == "too_long":
                return say("refusals.too_long", **refusal.details)
        return ""

    def _draw(self) -> None:
        picked, width, lines = self._picked(), max(map(len, Verb)) + 2, []
        for verb in self.found:
            name = f"{'>' if verb is picked else ' '} {verb.ljust(width)}"
            line = Text.assemble((name, "bold"), plain(verb.help))
            line.truncate(max(1, self._list.size.width - 2), overflow="ellipsis")
            if verb is picked:
                line.stylize("reverse")
            lines.append(Block(line))
        usage = plain(picked.usage(local=False) if picked else "", "cyan")
        self._form.update(plain(self._too_long(), BAD) or usage)
        self._list.show(lines)
        self._list.reveal(self._at)

    def on_document_moved(self) -> None:
        self._draw()  # the lines are cut to its width

    def action_move(self, step: int) -> None:
        self._narrow()
        if self.found:
            self._at = (self._at + step) % len(self.found)
            self._draw()

    def action_complete(self) -> None:
        self._narrow()
        if (verb := self._picked()) and len(self._field.value.split()) < 2:
            thread = f"{self._handle} " if self._handle and verb.takes(Type.THREAD) else ""
            self._field.value = f"{verb} {thread}"
            self._field.cursor_position = len(self._field.value)

    async def action_send(self) -> None:
        """A line that Enter completes is sent only by the next Enter, unless a dialog follows."""
        self._narrow()
        if self._too_long():
            return
        verb = self._picked()
        if verb and " " not in self._field.value.lstrip():
            spelled_out = verb is Verb.named(self._field.value.strip().lstrip(":"))
            whole = spelled_out and not verb.takes(Type.THREAD)
            self.action_complete()
            if not (whole or verb.takes(Type.REASON) or verb.decides_a_page):
                return
        self.dismiss()
        if line := self._field.value.strip().lstrip(":"):
            await self._carry_out(line)
