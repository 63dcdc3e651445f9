"""Cleans and bounds an agent's words, commands and JSON before the rules see them."""

import hashlib
import json
import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from ...supervisor.model.observations import ToolCall
from ...supervisor.model.requests import LONGEST_REQUEST, Request
from ...templates.untrusted import redact, storable

Record = dict[str, Any]

KEPT_WORDS = 8000
GIST = 300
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


def commit_id(value: object) -> str | None:
    """It is handed to git, so nothing but a hash will do."""
    return value if isinstance(value, str) and re.fullmatch("[0-9a-f]{40,64}", value) else None


def tool_call(text: str, arguments: object, result: str) -> ToolCall:
    """Digest a call, without the times, addresses and temporary files that differ on each run."""
    outcome = _INCIDENTAL.sub("", result[-COMPARED:])
    return ToolCall(ends(text), digest(text, arguments, outcome), gist(text))


def gist(text: str) -> str:
    """The start of a text, on one line. It is redacted first, since a cut secret is not known."""
    line = redact(" ".join(storable(ends(text)).split()))
    return line if len(line) <= GIST else f"{line[: GIST - 1]}…"


def ends(text: str) -> str:
    """Shorten a long text to its beginning and its end."""
    if len(text) <= KEPT_WORDS:
        return text
    # Cutting at spaces never leaves half a secret, which redaction would not recognise.
    head, tail = text[:1000].rpartition(" ")[0], text[1010 - KEPT_WORDS :]
    return f"{head} [...] {re.sub(r'^[!-~]{1,500}', '', tail)}"


def plain(value: object) -> str:
    """A string as it is, and any other value as JSON."""
    return storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def named_terms(**terms: object) -> tuple[tuple[str, str], ...]:
    return tuple((name, plain(value)) for name, value in terms.items() if value)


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


# ---- the fields of a record, any of which may be missing or of another type ----


def table(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    return storable(value).replace("\0", "") if isinstance(value, str) else ""


def name(value: object) -> str:
    return text(value)[:200]


def count(value: object) -> int:
    return value if isinstance(value, int) and 0 <= value < 2**48 else 0


def words(content: object) -> str:
    """The text of a message, whose content is a string or a list of parts."""
    parts = (text(part.get("text")) for part in tables(content))
    return text(content) or "\n".join(filter(None, parts))


def moment(value: object) -> float | None:
    try:
        return datetime.fromisoformat(value).timestamp() if isinstance(value, str) else None
    except (ValueError, OverflowError, OSError):
        return None
