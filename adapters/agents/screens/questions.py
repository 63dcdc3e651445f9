"""The questions that Codex has asked in mid-turn, as its screen lists them."""

import re
from collections.abc import Iterator, Sequence

from ....supervisor.model.requests import Question

_ASKED = re.compile(r"^\? (.+(?:\n  [^•\n].*)*)\n*((?:  • .*\n?)*)", re.MULTILINE)


def asked(lines: Sequence[str]) -> Iterator[tuple[Question, bool]]:
    """Each with whether the keyboard has answered it."""
    shown = "\n".join(lines)
    for found in _ASKED.finditer(shown):
        title = " ".join(found[1].split())
        options = tuple(line.removeprefix("  • ") for line in found[2].splitlines())
        yield Question("", title, options), f"↪ Re: {title[:40]}" in shown[found.end() :]
