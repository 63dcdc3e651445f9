"""The one way from a string to the screen: no markup is read, and no control code gets through."""

import re

from rich.text import Text

from ....templates.untrusted import visible
from ....templates.words import say

ALERT, GOOD, BAD, FAINT, KEY = "bold yellow", "green", "bold red", "dim", "bold cyan"


def plain(text: str, style: str = "") -> Text:
    return Text(visible(text).expandtabs(4), style)


def phrase(name: str, style: str = "", /, **facts: object) -> Text:
    return plain(say(f"tui.{name}", **facts), style)


def keys(name: str, /, **facts: object) -> Text:
    """A block with a key and what it does on each line, as one line."""
    lines = [line for line in say(f"tui.{name}", **facts).splitlines() if line]
    pairs = (re.split(r"(?<!\bor) (?!or )", line, maxsplit=1) for line in lines)
    return Text("  ").join(Text.assemble((key, KEY), " ", does) for key, does in pairs)
