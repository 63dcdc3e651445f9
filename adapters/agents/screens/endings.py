"""What a screen says of a turn that has ended."""

import re
from collections.abc import Sequence

from ....supervisor.model.enums import Failure, TurnStatus
from ....supervisor.model.observations import TurnReport
from ....supervisor.reading.labels import Label
from ..sanitizing import ends
from .checkpoint import closing_block
from .dialogs import after_answers
from .layout import Screen, last_message, without_prompt
from .programs import Program
from .text import letters, same_tail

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


def new_message(screen: Screen, program: Program, settled: str) -> str | None:
    """What was said to the agent since the screen ended in `settled`, if that is in sight."""
    message = last_message(screen.lines, program)
    if message is None or message.start < _first_new_row(screen, settled):
        return None
    return without_prompt("\n".join(screen.lines[message.start : message.stop]))


def unsettled(screen: Screen, settled: str) -> Sequence[str]:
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
    stated = None
    if block := closing_block(_prose(lines), SHELL_ROWS if exited else 0):
        stated, words = block.label, block.words
        if stated is Label.PROGRESS:
            # This label lets the agent go on unasked, so all that it said is read for risks.
            words = f"{block.before}\n{words}".strip()
            stated = None if "?" in block.words else stated
    return TurnReport(
        turn_id,
        TurnStatus.COMPLETED,
        last_words=ends(words),
        acted=True,  # a screen cannot say that it did not
        length=len(words),
        stated=stated,
    )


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
