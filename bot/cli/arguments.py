"""Tells the command line's options from its words, and both from text for an agent."""

from collections import deque
from itertools import chain

NOTE_MARKS = ("--", "—", "–", "--note")  # phones turn two hyphens into a dash

_SWITCHES = ("--json", "--version", "--help", "-h")
# How many words come before a verb's text, the verb's own options, and what may begin the text.
_WITH_TEXT = {
    "answer": (2, ("--key", "--page"), ("--",)),
    "handoff": (3, (), NOTE_MARKS),
    "steer": (4, (), NOTE_MARKS),
    "delta": (4, ("--key", "--file"), ("--",)),
}
_WITHOUT_TEXT = (None, (), ())

Names = tuple[str, ...]
Options = dict[str, str]


class Ambiguous(Exception):
    """Names a word that could be an option or a part of the text."""


def split(arguments: list[str]) -> tuple[list[str], Options]:
    """The words for the grammar that chats use too, and the options that all commands share."""
    words: list[str] = []
    options: Options = {}
    rest, (before_text, own, marks) = deque(arguments), _WITHOUT_TEXT
    while rest and rest[0] != "--" and len(words) != before_text:
        if words[-1:] == ["--search"] or not _take_option(rest, own, options):
            words.append(rest.popleft())
            before_text, own, marks = _WITH_TEXT.get(words[0].lstrip("/").lower(), _WITHOUT_TEXT)
    tail = _text(rest, own, marks, options) if len(words) == before_text else list(rest)
    verbs_own = chain(*((name, options.pop(name)) for name in own if name in options))
    return [*words[:2], *verbs_own, *words[2:], *tail], options


def _take_option(rest: deque[str], own: Names, options: Options) -> bool:
    name, equals, value = rest[0].partition("=")
    if rest[0] in _SWITCHES:
        options["--help" if name == "-h" else name] = ""
    elif name == "--config" and equals:
        options[name] = value
    elif rest[0] in ("--config", *own):
        rest.popleft()
        options[name] = rest[0] if rest else ""
    else:
        return False
    if rest:
        rest.popleft()
    return True


def _text(rest: deque[str], own: Names, marks: Names, options: Options) -> list[str]:
    """Options may stand around one argument. Several arguments are all text, or are refused."""
    first, beside = rest[0] if rest else "", Options()
    while rest and _take_option(rest, own, beside):
        pass
    mark = [rest.popleft()] if rest and rest[0] in marks else []
    text, doubtful = list(rest), first if beside and not mark else None
    for at in range(1, len(text)):
        if "--" in (*mark, *text[:at]):
            break
        after, found = deque(text[at:]), Options()
        while after and _take_option(after, own, found):
            pass
        # A flag that lacks its value is no option, nor does one ask for help in mid-sentence.
        valued = all(value or name == "--json" for name, value in found.items())
        if not after and valued:
            text, beside, doubtful = text[:at], beside | found, text[at]
            break
    if (doubtful and len(text) > 1) or "--help" in beside or "--version" in beside:
        raise Ambiguous(doubtful or first)
    options |= beside
    return [*mark, " ".join(text)] if text else mark
