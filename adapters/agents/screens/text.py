"""A screen's characters: without control sequences, and in a form that redrawing leaves alone."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise

KEPT_ROWS = 300
KEPT_COLUMNS = 20_000
KEPT_LETTERS = 1500
_SEQUENCE = re.compile(
    r"\x1b\[(?P<style>[\d;:]*)m"
    r"|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
_COLOUR = re.compile(r"\b[345]8;(?:5;\d+|2;\d+;\d+;\d+)")
_NO_LETTER = re.compile(r"(?<=\d) ?(?:ms|[smh]|[ap]m)\b|[\W\d_]", re.IGNORECASE)
_PADDING = " " * 10
_DIM, _INVERSE = "2", "7"
_UNDOES = {"22": _DIM, "27": _INVERSE}


@dataclass(frozen=True)
class Row:
    text: str
    solid: str  # the same, with spaces for what is dim


def rows(raw: str, width: int = 0) -> list[Row]:
    """`width` is that of the terminal, where `raw` has joined the rows that it wrapped."""
    found: list[Row] = []
    styles: set[str] = set()
    for line in raw.replace("\xa0", " ").rstrip().split("\n")[-KEPT_ROWS:]:
        text = solid = ""
        on_cursor = False
        for at, piece in enumerate(_SEQUENCE.split(line[-KEPT_COLUMNS:])):
            if at % 2:
                _restyle(styles, piece)
            elif piece:
                if _DIM in styles and on_cursor:  # a drawn cursor, on a placeholder's first letter
                    solid = f"{solid[:-1]} "
                text += piece
                solid += " " * len(piece) if _DIM in styles else piece
                on_cursor = _INVERSE in styles and len(piece) == 1
        cuts = [0, *_false_joins(text, width), len(text)]
        found += (Row(text[a:b].rstrip(), solid[a:b].rstrip()) for a, b in pairwise(cuts))
    while found and not found[-1].text:
        found.pop()
    return found


def _false_joins(text: str, width: int) -> list[int]:
    """A row that once wrapped stays joined to the next after a program has drawn over it."""
    edges = range(width, len(text), width) if width else ()
    return [edge for edge in edges if text.endswith((_PADDING, "─"), 0, edge)]


def _restyle(styles: set[str], codes: str | None) -> None:
    for code in [] if codes is None else _COLOUR.sub("39", codes).split(";"):
        if not code.strip("0"):
            styles.clear()
        elif code in _UNDOES:
            styles.discard(_UNDOES[code])
        else:
            styles.add(code)


def letters(text: str) -> str:
    """What is left when wrapping, bullets, spinners, counters and clocks are taken away."""
    return _NO_LETTER.sub("", text)


def squeezed(text: str) -> str:
    return "".join(text.split())


def same_tail(old: str, new: str) -> bool:
    """Whether only the top differs, as when a window or its input box changes height."""
    return old.endswith(new) or (new.endswith(old) and not new.startswith(old))


def one_line(text: str) -> str:
    """With no line break or control character, no part of a paste can submit or press a key."""
    lines = (_SEQUENCE.sub("", line.expandtabs(4)) for line in text.strip().splitlines())
    joined = " ⏎ ".join(line.rstrip() for line in lines if line.strip())
    joined = re.sub(f"{_PADDING}+", _PADDING[1:], joined)  # or its echo could seem two rows
    return "".join(c for c in joined if unicodedata.category(c) not in ("Cc", "Cs"))
