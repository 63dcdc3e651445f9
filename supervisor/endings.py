"""Reading a turn's last words."""

import re

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|https?://\S+", re.DOTALL)
_ASKS = re.compile(r"[?？؟][\s*_)\"'”]*$")
_OPTION = re.compile(r"\s*(?:[-*•]|\w[.)])\s")


def asks_a_person(text: str) -> bool:
    """Whether the message closes with a question, alone or above a list of options."""
    for line in reversed(_CODE.sub("", text).strip().splitlines()):
        if _ASKS.search(line):
            return True
        if line.strip() and not _OPTION.match(line):
            return False
    return False
