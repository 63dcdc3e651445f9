"""Reads from a screen what is new in the conversation, and how a turn ended."""

import re
from collections.abc import Sequence

from ....supervisor.model.enums import Failure, TurnStatus
from ....supervisor.model.observations import TurnReport
from ....supervisor.reading.labels import Label
from ..sanitizing import ends
from .dialogs import after_answers
from .processes import Program
from .screen import Screen, last_message, letters, same_tail, squeezed, without_prompt

ANCHOR = 80
KEPT_ROWS = 40
SHELL_ROWS = 3  # what a shell may print after the agent has exited
_BULLET = re.compile(r"[●⏺•■∷✦] ")
_INTERRUPTED = re.compile(
    r"^(?:■ Conversation interrupted|(?:∷| +⎿) +(?:Interrupted|(?:User r|R)ejected)\b"
    r"|● (?:User d|D)eclined to answer)",
    re.MULTILINE,
)
_ERROR = re.compile(r"■ |∷ |[●⏺] API Error")
_FAILURES = {
    Failure.USAGE_LIMIT: r"usage limit|hit your limit",
    Failure.RATE_LIMIT: r"\b429\b|rate.limit",
    Failure.LOGIN: r"\b401\b|/login|api key",
    Failure.CONTEXT_WINDOW: r"context window|prompt is too long",
    Failure.SERVER: r"(?:error:|status) 5\d\d\b|high demand|overloaded",
    Failure.CONNECTION: r"disconnected|connection",
}
# A row this long was most likely broken by the program, not by the agent.
_BROKEN = re.compile(r"(?<=[^\n]{50})\n(?![\s*•-]|\d+[.)] |$)")

# An agent may state how its turn ended, in a block like `[checkpoint done] ... [end checkpoint]`.
# A terminal may break a line anywhere, so the marks may have white space anywhere.
_OPEN, _OPEN_TAG, _CLOSE, _CLOSE_TAG = (
    r"\s*".join(map(re.escape, mark))
    for mark in ("[checkpoint", "<checkpoint>", "[endcheckpoint]", "</checkpoint>")
)
_OPENS = re.compile(rf"{_OPEN}[\s:]*(?P<status>[\w\s]{{1,40}})\]|{_OPEN_TAG}", re.IGNORECASE)
_CLOSES = re.compile(f"{_CLOSE}|{_CLOSE_TAG}", re.IGNORECASE)
_STATUS = re.compile(r"\bstatus: *(\w+)(?! *\|)\b")
_LABELS = {
    "done": Label.CLAIMS_DONE,
    "working": Label.PROGRESS,
    "question": Label.NEEDS_DECISION,
    "blocked": Label.BLOCKED,
    "step_done": Label.CLAIMS_DONE,  # thin-supervisor's
    "workflow_done": Label.CLAIMS_DONE,
}


def new_message(screen: Screen, program: Program, settled: str) -> str | None:
    """What was said to the agent since the screen ended in `settled`, if that is in sight."""
    message = last_message(screen.lines, program)
    if message is None or message.start < _first_new_row(screen, settled):
        return None
    return without_prompt("\n".join(screen.lines[message.start : message.stop]))


def new_lines(screen: Screen, settled: str) -> Sequence[str]:
    return screen.lines[_first_new_row(screen, settled) :]


def new_words(screen: Screen, program: Program, settled: str, ours: str) -> list[str]:
    """The agent's last message, as far as it came after `settled` and is no echo of `ours`."""
    message = last_message(screen.lines, program)
    lines = screen.lines[max(_first_new_row(screen, settled), message.stop if message else 0) :]
    if program.known:
        lines = lines[max((n for n, line in enumerate(lines) if _BULLET.match(line)), default=0) :]
    else:
        lines = lines[after_answers(lines) :]
    if ours:
        lines = lines[_row_after(lines, letters(ours)[-ANCHOR:], as_echo=True) :]
    return list(lines) if any(lines) else []


def report(turn_id: str, lines: list[str], program: Program, exited: bool = False) -> TurnReport:
    shown = "\n".join(lines)
    if program.known and _INTERRUPTED.search(shown):
        return TurnReport(turn_id, TurnStatus.INTERRUPTED)
    words = _prose(lines[-KEPT_ROWS:])
    if program.known and _ERROR.match(shown):
        found = (kind for kind, sign in _FAILURES.items() if re.search(sign, words, re.I))
        failure = next(found, Failure.OTHER)
        return TurnReport(turn_id, TurnStatus.FAILED, failure=failure, last_words=ends(words))
    stated, words = _status_block(_prose(lines), SHELL_ROWS if exited else 0) or (None, words)
    return TurnReport(
        turn_id,
        TurnStatus.COMPLETED,
        last_words=ends(words),
        acted=True,  # a screen cannot show that it did not
        length=len(words),
        stated=stated,
    )


def _status_block(message: str, trailing_lines: int) -> tuple[Label | None, str] | None:
    """The stated label and its words. A block that does not end the message is quoted or stale."""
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
    if label is not Label.PROGRESS:
        return label, words
    # This label lets the agent go on unasked, so all that it said is read for risks.
    before = message[: opens[-1].start()].strip()
    return None if "?" in words else label, f"{before}\n{words}".strip()


def _prose(lines: list[str]) -> str:
    bulleted = any(map(_BULLET.match, lines[:1]))
    if not bulleted:
        return "\n".join(lines).strip()
    text = "\n".join([lines[0][2:], *(line.removeprefix("  ") for line in lines[1:])])
    return _BROKEN.sub(" ", text).strip()


def _first_new_row(screen: Screen, settled: str) -> int:
    if same_tail(settled, screen.tail):
        return len(screen.lines)
    return _row_after(screen.lines, settled[-ANCHOR:])


def _row_after(lines: Sequence[str], anchor: str, as_echo: bool = False) -> int:
    """The row after the last one that ends `anchor` and has words below it; else the first."""
    seen, found, candidate = "", 0, 0
    for at, line in enumerate(lines):
        if added := letters(line):
            found = candidate
            seen = (seen + added)[-ANCHOR:]
            # A short answer of ours, such as "yes", may well end a line of the agent's.
            if anchor and seen.endswith(anchor) and (not as_echo or len(anchor) > 20):
                candidate = at + 1
    return candidate if as_echo else found
