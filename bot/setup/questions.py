"""Asks at a terminal or from a pipe. A question is named by its block in `setup.j2`."""

import getpass
import sys
from collections.abc import Callable
from typing import TypeVar

from ...templates.words import say
from ..config.files import ConfigError

T = TypeVar("T")
LONGEST_ANSWER = 10_000
_YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}


class NotUnderstood(Exception):
    """Says which answers would be understood."""

    def __init__(self, name: str, /, **facts: object) -> None:
        super().__init__(say(f"setup.{name}", **facts))


def tell(name: str, /, **facts: object) -> None:
    print(say(name if "." in name else f"setup.{name}", **facts), flush=True)


def section(name: str, /, **facts: object) -> None:
    print()
    tell(name, **facts)


def ask(name: str, /, read: Callable[[str], T], *, hidden: bool = False, **facts: object) -> T:
    """Asks until `read` takes the answer. No answer is ever printed: any could be a token."""
    prompt = say(f"setup.{name}", **facts) + " "
    while True:
        if sys.stdin.isatty():
            answer = getpass.getpass(prompt) if hidden else input(prompt)
        else:
            print(prompt, end="", flush=True)
            answer = piped_answer()
            print()
        try:
            return read(answer.strip())
        except NotUnderstood as error:
            print(error, flush=True)


def piped_answer() -> str:
    if not (line := sys.stdin.readline(LONGEST_ANSWER + 1)):
        raise EOFError
    if len(line.removesuffix("\n")) > LONGEST_ANSWER:
        raise ConfigError(say("setup.answer_too_long", most=LONGEST_ANSWER))
    return line


def confirm(name: str, /, default: bool, **facts: object) -> bool:
    def read(answer: str) -> bool:
        if answer and answer.lower() not in _YES_OR_NO:
            raise NotUnderstood("not_yes_or_no")
        return _YES_OR_NO.get(answer.lower(), default)

    question = say(f"setup.{name}", **facts)
    return ask("yes_or_no", read, question=question, default=default)
