"""What every adapter does to an agent's words and commands before the rules see them."""

import hashlib
import json
import re
from dataclasses import replace
from typing import Any

from ...supervisor.model.observations import ToolCall
from ...supervisor.model.requests import LONGEST_REQUEST, Request

KEPT_WORDS = 8000
COMPARED = 20_000  # characters from the end of a call's result
_INCIDENTAL = re.compile(
    r"\d\d:\d\d(?::\d\d)?(?:[.,]\d{1,9})?"
    r"|(?<![\w.])(?:\d{1,9}(?:\.\d{1,9})? ?"
    r"(?:[mµun]?s|secs?|seconds?|[mh]|mins?|minutes?|hours?))+\b"
    r"|\b0x[0-9a-f]{6,16}\b|/tmp/\S{1,200}"
)
TEST_RUNNER = re.compile(r"\b(?:pytest|unittest|tox|jest|vitest|rspec|ctest|phpunit|test)\b")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def tool_call(text: str, arguments: object, result: str) -> ToolCall:
    """Leave out times, addresses and temporary files, which differ on every run."""
    outcome = _INCIDENTAL.sub("", result[-COMPARED:])
    return ToolCall(ends(text), digest(text, arguments, outcome))


def ends(text: str) -> str:
    """Shorten a long text to its beginning and its end."""
    if len(text) <= KEPT_WORDS:
        return text
    # Cutting at spaces never leaves half a secret, which redaction would not recognise.
    head, tail = text[:1000].rpartition(" ")[0], text[1010 - KEPT_WORDS :]
    return f"{head} [...] {re.sub(r'^[!-~]{1,500}', '', tail)}"


def bounded(request: Request) -> Request:
    """Cut a long request. One that was cut is not complete, and so cannot be approved."""
    parts = (request.text, *(value for _, value in request.terms))
    return replace(
        request,
        text=request.text[:LONGEST_REQUEST],
        terms=tuple((name, value[:LONGEST_REQUEST]) for name, value in request.terms),
        complete=request.complete and all(len(part) <= LONGEST_REQUEST for part in parts),
        questions=tuple(
            replace(question, text=question.text[:LONGEST_REQUEST])
            for question in request.questions
        ),
    )


def with_options(question: str, options: list[dict[str, Any]]) -> str:
    """A button holds only an option's label, so what describes it goes under the question."""
    explained = [
        f"{option['label']}: {option['description']}"
        for option in options
        if option.get("description") not in (None, "", option["label"])
    ]
    return "\n".join([question, *explained])
