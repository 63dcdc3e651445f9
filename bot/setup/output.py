"""How a command prints its result, and how it fails."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...adapters.control_socket import Reply


class Failed(Exception):
    """Ends a command with exit code 1. The message names the cause and the fix."""

    def __str__(self) -> str:
        from ...templates.untrusted import safe  # late, since every command imports this module

        return safe(super().__str__())


@contextmanager
def failing_on_os_error(phrase: str, /, **facts: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failed(say(phrase, error=error, **facts)) from None


def say(name: str, /, **facts: object) -> str:
    """Word a phrase, and only then import Jinja, which the quickest commands never need."""
    from ...templates import words

    return words.say(name, **facts)


def show(text: str, is_error: bool = False) -> None:
    """Print the text. A closed pipe is ignored, so that the command keeps its exit code."""
    try:
        print(text, file=sys.stderr if is_error else sys.stdout, flush=True)
    except BrokenPipeError:
        discard(is_error)


def discard(is_error: bool = False) -> None:
    """Drop all further output to a stream whose reader, such as `head`, has left."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2 if is_error else 1)


def show_reply(reply: "Reply", as_json: bool) -> int:
    """Print the reply's JSON or its text, and return its exit code."""
    if as_json:
        show(json.dumps(reply["data"], default=str))
    else:
        show(reply["text"], is_error=reply["exit"] != 0)
    return reply["exit"]
