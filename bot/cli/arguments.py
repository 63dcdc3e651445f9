"""Takes the options that all commands share out of a command line, and leaves text as typed.

Click cannot do this part: text for an agent may hold words that look like options.
"""

import re
from collections import deque
from itertools import chain
from typing import NamedTuple

from ...supervisor.model.verbs import NOTE_MARKS, Type, Verb
from ..config.files import ConfigError
from ..setup.output import say

Names = tuple[str, ...]
Options = dict[str, str]

_SWITCHES = ("--json", "--version", "--help", "-h")
_MARKS = {
    Type.ANSWER: ("--",),
    Type.DELTA: ("--",),
    Type.TEXT: ("--",),
    Type.NOTE: NOTE_MARKS,
    Type.WHY: NOTE_MARKS,
}


class Ambiguous(ConfigError):
    """Names a word that could be an option or a part of the text."""


class _TextRule(NamedTuple):
    start: int | None = None  # how many words come before the text, if the verb takes any
    own: Names = ()  # the verb's options, which may stand around the text
    marks: Names = ()  # the words that may announce the text


def options_of(verb: Verb | None) -> Options:
    """Return each option of the verb with the name of its value, which is empty for a switch."""
    return dict(re.findall(r"(--[a-z][a-z-]*) ?([A-Z]*)", verb.usage(local=True))) if verb else {}


def _text_rule(verb: Verb | None) -> _TextRule:
    for at, arg in enumerate(verb.spec.args if verb else (), 1):
        if arg.type in _MARKS:
            # In a choice such as "amends CLAIM VALUE", only the last part is free text.
            fixed = max((choice.count(" ") for choice in arg.choices), default=0)
            return _TextRule(at + fixed, tuple(options_of(verb)), _MARKS[arg.type])
    return _TextRule()


def split(arguments: list[str]) -> tuple[list[str], Options]:
    """Return the command's own words, and the shared options."""
    words: list[str] = []
    options: Options = {}
    rest, verb, rule = deque(arguments), None, _TextRule()
    while rest and rest[0] != "--" and len(words) != rule.start:
        is_value = words and options_of(verb).get(words[-1]) == "TEXT"
        if is_value or not _take_option(rest, rule.own, options):
            words.append(rest.popleft())
            rule = _text_rule(verb := Verb.named(words[0]))
    tail = _text(rest, rule.own, rule.marks, options) if len(words) == rule.start else list(rest)
    verbs_own = chain(*((name, options.pop(name)) for name in rule.own if name in options))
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
    """Options may stand around a text of one argument. Around several they are ambiguous."""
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
        raise Ambiguous(say("problems.option_or_text", word=doubtful or first))
    options |= beside
    return [*mark, " ".join(text)] if text else mark
