"""The keys of `[tmux]` and `[oly]`. `docs/terminals.md` says what each means."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from .tables import Listed, Period, Table, Word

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


class ScreensTable(Table):
    programs: Annotated[list[Name], Listed, Field(min_length=1)] = Field(default=[*PROGRAMS])
    silence: Period = 10
    interrupt: dict[Name, Annotated[str, Word, AfterValidator(_character)]] = Field(default={})


class TmuxTable(ScreensTable):
    socket: Annotated[str, AfterValidator(_socket)] | None = None
    sessions: Annotated[list[str], Listed] = Field(default=[])


class OlyTable(ScreensTable):
    node: Annotated[str, Field(pattern=r"^\w[\w.-]*$")] | None = None
