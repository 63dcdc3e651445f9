"""The block with which an agent may say exactly how its turn ended."""

import re
from dataclasses import dataclass

from ....supervisor.reading.labels import Label
from .text import letters, squeezed

_LABELS = {
    "done": Label.CLAIMS_DONE,
    "working": Label.PROGRESS,
    "question": Label.NEEDS_DECISION,
    "blocked": Label.BLOCKED,
    "step_done": Label.CLAIMS_DONE,  # thin-supervisor's
    "workflow_done": Label.CLAIMS_DONE,
}


def _wrapped(mark: str) -> str:
    """A terminal may break a line anywhere."""
    return r"\s*".join(map(re.escape, mark))


_OPENS = re.compile(
    rf"{_wrapped('[checkpoint')}[\s:]*(?P<status>[\w\s]{{1,40}})\]|{_wrapped('<checkpoint>')}", re.I
)
_CLOSES = re.compile(f"{_wrapped('[endcheckpoint]')}|{_wrapped('</checkpoint>')}", re.I)
_STATUS = re.compile(r"\bstatus: *(\w+)(?! *\|)\b")


@dataclass(frozen=True)
class Block:
    label: Label
    words: str
    before: str  # the rest of the message


def closing_block(message: str, trailing_lines: int = 0) -> Block | None:
    """Only a block that ends the message counts: any other is quoted, or has been overtaken."""
    closes = list(_CLOSES.finditer(message))
    opens = list(_OPENS.finditer(message, 0, closes[-1].start())) if closes else []
    if not opens:
        return None
    after = [line for line in message[closes[-1].end() :].splitlines() if letters(line)]
    words = message[opens[-1].end() : closes[-1].start()]
    status = opens[-1]["status"] or "".join(_STATUS.findall(words)[:1])
    label = _LABELS.get(squeezed(status).lower())
    if label is None or len(after) > trailing_lines or _CLOSES.search(words):
        return None
    words = "\n".join(line.strip() for line in words.strip().splitlines())
    return Block(label, words, message[: opens[-1].start()].strip())
