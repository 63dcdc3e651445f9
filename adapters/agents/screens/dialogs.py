"""Finds what a screen asks: a menu, a form or a yes/no prompt at its foot, or Codex's questions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ....supervisor.model.requests import Question, RequestKind
from ..sanitizing import digest
from .backend import ESCAPE

CONTEXT = 30
_OPTION = re.compile(r"\s*(?P<chosen>[❯›>●▶→] *)?(?P<number>\d{1,2})[.)] +(?P<label>\S.*)")
_HINT = re.compile(r"\b(?:enter|esc)\b.{0,12}\bto (?:confirm|select|submit|cancel|continue)", re.I)
_YES_OR_NO = re.compile(
    r"(?:[\[(](?P<yes>y|yes)/(?:n|no)[\])]|\(Y\)es/\(N\)o.{0,80}\[\w+\])[ :?>]*(?P<typed>\w{0,8})$",
    re.IGNORECASE,
)
_SECRET = re.compile(r"\b(?:password|passphrase)\b.{0,80}:$", re.IGNORECASE)
_SHORTENED = re.compile(r"…|\.\.\. ?\+?\d+|\b\d+ (?:more|hidden) lines|[↑↓] ?\d* ?more")
_FIELD = re.compile(r"  (?:Field|Question) \d+/\d+")
_QUESTION = re.compile(r"^\? (.+(?:\n  [^•\n].*)*)\n*((?:  • .*\n?)*)", re.MULTILINE)
_CODEX_ASKS = "Would you like to "
_CODEX_RUNS = f"{_CODEX_ASKS}run the following command?"


@dataclass(frozen=True)
class Dialog:
    top: int  # its first row
    text: str
    kind: RequestKind = RequestKind.OTHER
    complete: bool = False
    keys: tuple[str, str] | None = None  # the keys that approve once, and that deny
    typed: str | None = None  # what stands after a prompt that reads a line

    @property
    def identity(self) -> str:
        """A digest that stays the same after a resize, and wherever the selection is."""
        return digest(re.sub(r"[❯›>●▶→\s]", "", self.text))


def line_prompt(lines: list[str], since: int, at_line_start: bool) -> Dialog | None:
    """Finds a yes/no or password prompt. `since` is the row after the last message's echo."""
    if not lines or at_line_start:
        return None
    last = len(lines) - 1
    if _SECRET.search(lines[last][-200:]):
        return Dialog(last, lines[last])
    if not (asked := _YES_OR_NO.search(lines[last][-200:])):
        return None
    answered = [at + 1 for at in range(last) if _YES_OR_NO.search(lines[at][-200:])]
    start = min(last, max([since, *answered]))
    top = max(start, last - CONTEXT)
    text = "\n".join([*lines[top:last], lines[last].removesuffix(asked["typed"])]).strip()
    keys = ("yes", "no") if len(asked["yes"] or "") > 1 else ("y", "n")
    return Dialog(last, text, RequestKind.CONFIRMATION, top == start, keys, asked["typed"])


def after_answers(lines: Sequence[str]) -> int:
    """The row after the last prompt that has been answered, and so is no question any more."""
    prompts = ((at, _YES_OR_NO.search(line[-200:])) for at, line in enumerate(lines))
    return max((at + 1 for at, prompt in prompts if prompt and prompt["typed"]), default=0)


def menu(lines: list[str], program: str) -> Dialog | None:
    foot = range(max(0, len(lines) - CONTEXT), len(lines))
    options = {at: found for at in foot if (found := _OPTION.fullmatch(lines[at]))}
    chosen = max((at for at in options if options[at]["chosen"]), default=None)
    first = max((at for at in options if options[at]["number"] == "1"), default=None)
    if chosen is None or first is None or not first <= chosen or first == max(options):
        return None
    if any(line[:1].strip() not in ("", "╰") for line in lines[chosen + 1 :]):
        return None  # the conversation, or the input box, goes on below it
    label = options[first]["label"]
    hinted = _HINT.search(" ".join(" ".join(lines[max(options) :]).split()))
    if not (hinted or label.startswith(("Yes", "Allow"))):
        return None

    margin = max((at for at in range(first) if lines[at][:1].strip("╌ ")), default=-1)
    top = max(margin + 1, first - CONTEXT)
    if program == "codex":
        asks = (at for at in range(margin + 1, first) if lines[at].strip().startswith(_CODEX_ASKS))
        top = next(asks, top)
    text = _text(lines[top:first])
    whole = margin >= 0 and not _SHORTENED.search(text)
    if program == "claude" and label == "Yes" and "Do you want to" in text:
        whole &= top == margin + 1 and lines[margin].startswith("─")
        return Dialog(top, text, RequestKind.CONFIRMATION, whole, ("1", ESCAPE))
    if program == "codex" and label == "Yes, proceed (y)" and text.startswith(_CODEX_ASKS):
        # Codex's dialog for a patch names the files and leaves out the changes.
        whole &= text.startswith(_CODEX_RUNS)
        return Dialog(top, text, RequestKind.CONFIRMATION, whole, ("y", ESCAPE))
    return Dialog(top, _text(lines[top : max(options) + 1]))


def form(lines: list[str], program: str) -> Dialog | None:
    """Finds a form of Codex's. Its field looks like the input box, and would take a message."""
    if program != "codex" or not (lines and _HINT.search(lines[-1]) and " | " in lines[-1]):
        return None
    top = max((at for at, line in enumerate(lines) if _FIELD.match(line)), default=None)
    if top is None:
        return None
    typed = next((at for at in range(top, len(lines)) if "›" in lines[at]), len(lines))
    return Dialog(top, _text(lines[top:typed]))


def mid_turn_questions(lines: Sequence[str]) -> Iterator[tuple[Question, bool]]:
    """Yields each question that Codex lists, and whether someone has answered it there."""
    shown = "\n".join(lines)
    for found in _QUESTION.finditer(shown):
        title = " ".join(found[1].split())
        options = tuple(line.removeprefix("  • ") for line in found[2].splitlines())
        yield Question("", title, options), f"↪ Re: {title[:40]}" in shown[found.end() :]


def _text(lines: list[str]) -> str:
    return "\n".join(line.strip() for line in lines if line.strip(" ─╌"))
