"""Follows any agent in a terminal by reading its screen, and writes to it by typing."""

import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from ....supervisor.model.enums import Source
from ...settings import Listed, Period, Word
from ..table import LOCAL, Adapter, Context, SourceTable

if TYPE_CHECKING:
    from .backend import Backend

PROGRAMS = (
    *("claude", "codex", "aider", "gemini", "opencode", "goose"),
    *("amp", "copilot", "crush", "cursor-agent", "droid", "qwen"),
)


def _character(key: str) -> str:
    if key in ("esc", "escape"):
        return "\x1b"
    # The other letters suspend, end the input, or are Backspace, Tab and Enter.
    if control := re.fullmatch(r"(?:ctrl|control|c)[+-]([abce-gklnopqrt-y])|\^(c)", key):
        return chr(ord(control[1] or control[2]) - 96)
    raise ValueError(f'"{key}" is no key that interrupts; use one such as "esc" or "ctrl+c"')


def _socket(socket: str) -> str:
    if "/" in socket and not socket.startswith(("/", "~")):
        raise ValueError("needs a name, as for `tmux -L`, or a full path, as for `tmux -S`")
    return socket


Name = Annotated[str, Word, Field(pattern=r"^[\w.+-]+$")]


class ScreensTable(SourceTable):
    programs: Annotated[list[Name], Listed, Field(min_length=1)] = [*PROGRAMS]
    silence: Period = 10
    interrupt: dict[Name, Annotated[str, Word, AfterValidator(_character)]] = {}

    def _adapter(self, backend: "Backend", context: Context, host: str = LOCAL) -> Adapter:
        from .agent import ScreenAgent

        source = Source(self.name)
        settings = (self.programs, self.silence, self.interrupt, context.daemon_ready)
        return Adapter(source, partial(ScreenAgent, source, backend, *settings), host)


class TmuxTable(ScreensTable):
    name = "tmux"

    socket: Annotated[str, AfterValidator(_socket)] | None = None
    sessions: Annotated[list[str], Listed] = []

    def adapters(self, context: Context) -> Iterator[Adapter]:
        from .tmux import Tmux

        yield self._adapter(Tmux(self.socket, self.sessions), context)


class OlyTable(ScreensTable):
    name = "oly"

    node: Annotated[str, Field(pattern=r"^\w[\w.-]*$")] | None = None

    def adapters(self, context: Context) -> Iterator[Adapter]:
        from .oly import Oly

        # Another machine's worktree is not ours to verify, so it is another host.
        yield self._adapter(Oly(self.node), context, f"{LOCAL}.{self.node}" if self.node else LOCAL)
