"""Reads a usage line of the help, so that what is offered is what is documented.

`a|b` is one word of several, and `a | b c` one ending of several, after any THREAD. In brackets,
every bar parts whole phrases. A flag in brackets may come anywhere, and capitals stand for a value.
"""

import re
from dataclasses import dataclass
from itertools import chain, product

Phrase = tuple[str, ...]

_FLAGS = re.compile(r"\[(--\w[^]]*)\]")
_PART = re.compile(r"\[[^]]*\]|\S+")


@dataclass(frozen=True)
class Usage:
    phrases: list[Phrase]  # each way to give its other words, from the verb on
    flags: dict[str, str]  # each with the name of its value, if it takes one

    def after(self, words: list[str]) -> list[str]:
        """What may follow these words, the first of which is the verb."""
        given, unused, remaining = [], dict(self.flags), iter(words)
        for word in remaining:
            if word not in self.flags:
                given.append(word.lower().replace("_", "-"))
            elif (value := unused.pop(word, "")) and next(remaining, None) is None:
                return [value]
        fitting = [phrase for phrase in self.phrases if _begins(phrase, given)]
        following = [phrase[len(given)] for phrase in fitting if len(phrase) > len(given)]
        return [*following, *unused] if fitting else []


def _begins(phrase: Phrase, words: list[str]) -> bool:
    pairs = zip(phrase, words, strict=False)
    return len(words) <= len(phrase) and all(part.isupper() or part == w for part, w in pairs)


def read_usage(line: str) -> Usage:
    flags = [flag.split() for group in _FLAGS.findall(line) for flag in group.split("|")]
    head, thread, rest = re.split(r"( THREAD\b|(?= )|$)", _FLAGS.sub("", line), maxsplit=1)
    endings = [product(*map(_choices, _PART.findall(ending))) for ending in rest.split(" | ")]
    phrases = [(head, *thread.split(), *chain(*parts)) for parts in chain(*endings)]
    return Usage(phrases, {name: "".join(value) for name, *value in flags})


def _choices(part: str) -> list[Phrase]:
    choices = [tuple(choice.split()) for choice in part.strip("[]").split("|")]
    return [*choices, ()] if part.startswith("[") else choices
