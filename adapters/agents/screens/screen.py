"""Parses a captured screen into the conversation, the input box, a dialog and signs of work."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from . import dialogs
from .backend import Capture
from .dialogs import Dialog
from .processes import Program

KEPT_ROWS = 300
KEPT_COLUMNS = 20_000
KEPT_LETTERS = 1500
STATUS_ROWS = 6
SPINNER_ROWS = 20  # a plan or queued messages may stand between the spinner and the box
FOLDED_PASTE = re.compile(r"\[Pasted(?:text|Content)[^\]]*\]")  # without its spaces
_PROMPT = re.compile(r" ?(?:[❯›]|>>>|[\w-]{0,12}>|\( O\)>|(?:You|User):)(?: |$)")
_RULE = re.compile(r"[╭╰┌└]?[─━▄▀]{3,}.*")
_SIDES = re.compile(r"^ ?[│┃]|[│┃]$")
_INTERRUPT_HINT = r"\b(?:esc|ctrl[+-]c)(?: again| twice)? (?:to )?(?:interrupt|cancel|stop)\b"
_WORKING_BELOW = re.compile(_INTERRUPT_HINT, re.IGNORECASE)
_SPINNER = re.compile(
    rf"(?:[^\w\s❯›>●] )?\w.{{0,120}}\((?=[^)]*\d+s\b)[^)]*{_INTERRUPT_HINT}"
    r"|[·✢✳✶✻✽*] \w[^…]{0,80}…(?: \(|$)"
    r"| ?[⠁-⣿] \w",
    re.IGNORECASE,
)
_CLOSING = re.compile(r"(?:✻ \w+|[─ ]+Worked) for <?\d+[hms]\b.*")
_FOLDED_WORK = re.compile(r"▸ Worked for <?\d+[hms]\b.*")  # Codex puts it above its last message
_ASIDE = re.compile(r" *[⎿└] +Tip: |⚠ | {30,}\S|  tmux .* · |  \d+ background terminals? running")
_ASKS = re.compile(r"• Queued follow-up inputs\n+  \? \d+ questions?\n.* to answer$", re.MULTILINE)
_PLAN_MODE = re.compile(r"\bplan mode (?:on )?\(shift\+tab", re.IGNORECASE)
_QUEUED = re.compile(r"⎿ +Queued\b|edit queued messages|Messages to be submitted|^ +↳ ", re.M)
# For a source that gives no styles, and for programs that use grey in place of dim.
_PLACEHOLDER = re.compile(
    r'Ask Codex to do anything|Try ".*"|Press up to edit queued messages'
    r"|Send a message to try again|Type your message or @path/to/file"
)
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
    solid: str  # the text with spaces for what is dim, such as a placeholder


@dataclass(frozen=True)
class Screen:
    lines: tuple[str, ...]  # the conversation alone
    typed: str | None  # in the input box; None when no box is in sight
    dialog: Dialog | None = None
    working: bool = False  # a spinner, or the hint that tells how to interrupt
    closed: bool = False  # the program has drawn the line that ends a turn
    reads_a_line: bool = False  # a bare prompt, which comes only when the program waits
    queued: bool = False  # the program holds a message that the model has not read
    asks: bool = False  # the agent has a question open, and works on
    planning: bool = False

    @cached_property
    def tail(self) -> str:
        """The conversation's last letters, by which we tell whether anything is new."""
        return letters("\n".join(self.lines))[-KEPT_LETTERS:]


def parse(capture: Capture, program: Program) -> Screen:
    screen = [Row(_unframed(row.text), _unframed(row.solid)) for row in _rows(capture)]
    lines, at_line_start = [row.text for row in screen], capture.at_line_start
    if dialog := dialogs.menu(lines, program.name) or dialogs.form(lines, program.name):
        return Screen(_conversation(lines[: dialog.top], program), None, dialog)
    top, typed, status = _input_box(screen, at_line_start) or (len(lines), None, [])
    if typed is None:
        message = last_message(lines, program)
        if dialog := dialogs.line_prompt(lines, message.stop if message else 0, at_line_start):
            return Screen(_conversation(lines[: dialog.top], program), None, dialog)
    spinner, shown = _spinner(lines[:top], program), "\n".join(lines[:top])
    asks = _ASKS.search(shown.rstrip()) if program.known else None
    if asks and spinner is None:
        spinner = shown.count("\n", 0, asks.start())
    above = [line for line in lines[:top] if line and not _ASIDE.match(line)]
    working = spinner is not None or any(map(_WORKING_BELOW.search, status))
    return Screen(
        _conversation(lines[: top if spinner is None else spinner], program),
        typed,
        working=working,
        reads_a_line=typed == "" and top == len(lines) - 1,
        closed=not working and _is_closed(above, program),
        asks=bool(asks),
        planning=any(map(_PLAN_MODE.search, status)),
        queued=working and bool(_QUEUED.search("\n".join(lines[max(0, (spinner or top) - 3) :]))),
    )


def _is_closed(lines: list[str], program: Program) -> bool:
    message = last_message(lines, program)
    since = lines[message.stop if message else 0 :]
    return any(map(_CLOSING.fullmatch, lines[-1:])) or any(map(_FOLDED_WORK.fullmatch, since))


def last_message(lines: Sequence[str], program: Program) -> range | None:
    """The rows that echo the last thing that was said to the agent."""
    for start in reversed(range(len(lines))):
        line = lines[start]
        if _PROMPT.match(line) and (not program.known or line[0] in "❯›>"):
            end = start + 1
            while end < len(lines) and (
                lines[end].startswith("  ") or (program.known and not lines[end])
            ):
                end += 1
            return range(start, end)
    return None


def without_prompt(line: str) -> str:
    return _PROMPT.sub("", line, count=1).strip()


def _unframed(line: str) -> str:
    return _SIDES.sub("", line).rstrip()


def _input_box(screen: list[Row], at_line_start: bool) -> tuple[int, str, list[str]] | None:
    """Returns the box's first row, what is typed in it, and the status bar under it."""
    lines = [row.text for row in screen]
    at = next((n for n in reversed(range(len(lines))) if _PROMPT.match(lines[n])), None)
    if at is None or not (prompt := _PROMPT.match(lines[at])):
        return None
    below = range(at + 1, len(lines))
    rule = next((n for n in below if _RULE.fullmatch(lines[n])), None)
    framed = at > 0 and rule is not None and bool(_RULE.fullmatch(lines[at - 1]))
    if framed and rule:
        end = rule
    elif lines[at].startswith("›"):
        end = max((n for n in below if not lines[n]), default=len(lines))
    elif below or at_line_start:
        return None  # a bare prompt that the program has moved on from
    else:
        end = len(lines)
    status = [line for line in lines[end + 1 :] if line]
    outdented = any(line[:1].strip() for line in lines[at + 1 : end if framed else None])
    if outdented or len(status) > STATUS_ROWS:
        return None
    typed = [screen[at].solid[prompt.end() :], *(row.solid for row in screen[at + 1 : end])]
    text = "\n".join(line.strip() for line in typed).strip()
    return at - framed, "" if _PLACEHOLDER.fullmatch(text) else text, status


def _spinner(lines: list[str], program: Program) -> int | None:
    for at in reversed(range(max(0, len(lines) - SPINNER_ROWS), len(lines))):
        line = lines[at]
        if _SPINNER.match(line):
            return at
        if _CLOSING.fullmatch(line) or (line[:1].strip() and not program.known):
            break
    return None


def _conversation(lines: list[str], program: Program) -> tuple[str, ...]:
    def is_decoration(line: str) -> bool:
        if _RULE.fullmatch(line) and not letters(line):
            return True
        return program.known and bool(_CLOSING.fullmatch(line) or _ASIDE.match(line))

    kept = [line for line in lines if not is_decoration(line)]
    while kept and not kept[-1]:
        kept.pop()
    return tuple(kept)


# ---- characters ----


def _rows(capture: Capture) -> list[Row]:
    found: list[Row] = []
    styles: set[str] = set()
    for line in capture.text.replace("\xa0", " ").rstrip().split("\n")[-KEPT_ROWS:]:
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
        cuts = [0, *_false_joins(text, capture.width), len(text)]
        found += (Row(text[a:b].rstrip(), solid[a:b].rstrip()) for a, b in pairwise(cuts))
    while found and not found[-1].text:
        found.pop()
    return found


def _false_joins(text: str, width: int) -> list[int]:
    """Where to split a row that tmux still joins to the next, though it was drawn over."""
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
    """Drops what a redraw may change: wrapping, bullets, spinners, counters and clocks."""
    return _NO_LETTER.sub("", text)


def squeezed(text: str) -> str:
    return "".join(text.split())


def same_tail(old: str, new: str) -> bool:
    """Whether only the top differs, as when a window or its input box changes height."""
    return old.endswith(new) or (new.endswith(old) and not new.startswith(old))


def one_line(text: str) -> str:
    """Removes line breaks and control characters, so that a paste cannot press a key."""
    lines = (_SEQUENCE.sub("", line.expandtabs(4)) for line in text.strip().splitlines())
    joined = " ⏎ ".join(line.rstrip() for line in lines if line.strip())
    joined = re.sub(f"{_PADDING}+", _PADDING[1:], joined)  # or its echo could seem two rows
    return "".join(c for c in joined if unicodedata.category(c) not in ("Cc", "Cs"))
