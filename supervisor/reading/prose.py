"""A Markdown message as plain sentences, with what it merely quotes set aside."""

import re
import unicodedata
from dataclasses import dataclass

QUOTED = "§"

_SAME = str.maketrans("’‘“”„‑ё。\r", '\'\'"""-е.\n')
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0f\ufeff]")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FENCE = re.compile(r"\s*(?:```|~~~)[`~]*([^`]*)$")
_LINK = re.compile(r"\[([^\[\]\n]{0,200})\]\([^()\n]{0,400}\)|https?://[^\s)]*[^\s).,?]")
_QUOTE = re.compile(r'`[^`\n]{1,300}`|"[^"\n]{1,300}"|「[^「」\n]{1,200}」|«[^«»\n]{1,200}»')
_BULLET = re.compile(r"(?:[-*+•]|\(?\d{1,3}[.)])\s+")
_DECORATION = re.compile(r"^[^\w`\"§¿「«\[]+")
_BREAK = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)\)?\s+")
_QUESTION = re.compile(r"[?؟][^\w§]*$")
_HIDDEN_SPACE = "\x00"


@dataclass(frozen=True)
class Sentence:
    text: str  # code and quotations are `QUOTED`
    literal: str  # they are kept
    listed: bool  # in a list or a table
    question: bool


def normalised(text: str) -> str:
    text = _COLOUR.sub("", text).replace("\r\n", "\n").replace(_HIDDEN_SPACE, " ")
    text = re.sub("([。？！])(?![」）)])", r"\1 ", text)
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).lower().translate(_SAME)


def sentences(text: str) -> list[Sentence]:
    """Of a `normalised` text."""
    found = []
    for line in _outside_code(text.split("\n")):
        line = line.strip()
        if line.startswith(">"):
            continue
        line = _LINK.sub(lambda link: link[1] or QUOTED, line.replace("**", ""))
        bullet = _BULLET.match(line)
        listed = bool(bullet) or line.startswith("|")
        line = line[bullet.end() :] if bullet else line
        # So that no sentence ends inside a quotation.
        line = _QUOTE.sub(lambda quote: quote[0].replace(" ", _HIDDEN_SPACE), line)
        for part in _BREAK.split(line):
            if literal := " ".join(_DECORATION.sub("", part).replace(_HIDDEN_SPACE, " ").split()):
                said = _QUOTE.sub(QUOTED, literal)
                found.append(Sentence(said, literal, listed, bool(_QUESTION.search(said[-20:]))))
    return found


def _outside_code(lines: list[str]) -> list[str]:
    """Fences are paired from the end, which matters most and survives a cut in the middle."""
    kept: list[str] = []
    block: list[str] | None = None
    for line in reversed(lines):
        fence = _FENCE.match(line)
        if not fence:
            if line.strip():
                (kept if block is None else block).append(line)
        elif block is not None:
            # Some agents draw a box around their closing question.
            if not kept and block and block[0].rstrip().endswith("?") and not fence[1].strip():
                kept += block
            block = None
        elif not fence[1].strip():
            block = []
    return [*kept, *(block or [])][::-1]
