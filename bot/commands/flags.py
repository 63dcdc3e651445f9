"""The flags of `sessions`, as a shell or a phone delivers them."""

import re
from collections.abc import Sequence

from ...supervisor.model.commands import Verb
from ...supervisor.model.enums import ErrorCode, Refusal

# Phones turn two hyphens into a dash, and quotes into curly ones.
_FLAG = re.compile(r"(?:--|—|–)([a-z][a-z-]*)(?:=(.*))?", re.DOTALL | re.IGNORECASE)
_OPENING, _CLOSING = "\"'“„‘«", "\"'”“’»"
_VALUED = ("search", "host", "limit", "cursor")


def query_flags(words: Sequence[tuple[str, str]], local: bool) -> tuple[tuple[str, str], ...]:
    """`words` are each a text and the gap after it. The values are checked by the catalog."""
    found, rest = {}, list(words)
    while rest:
        word, gap = rest.pop(0)
        flag = _FLAG.fullmatch(word)
        name, value = (flag[1].lower(), flag[2]) if flag else ("", None)
        if name in found or name not in (*_VALUED, "archived"):
            raise _usage(word)
        if value is None and name in _VALUED:
            if not rest or _FLAG.fullmatch(rest[0][0]):
                raise _usage()
            value, gap = rest.pop(0)
        if value is not None and name == "search" and not local:
            value = _phrase(value, gap, rest)
        found[name] = "true" if value is None else value
    return tuple(found.items())


def _phrase(text: str, gap: str, rest: list[tuple[str, str]]) -> str:
    """No shell has joined a chat's words: take them up to the closing quote, or the next flag."""
    quoted = text.startswith(tuple(_OPENING))
    while rest and not (_closed(text) if quoted else _FLAG.fullmatch(rest[0][0])):
        word, after = rest.pop(0)
        text, gap = text + gap + word, after
    return text[1:-1] if quoted and _closed(text) else text


def _closed(text: str) -> bool:
    return len(text) > 1 and text[-1] in _CLOSING


def _usage(given: str = "") -> Refusal:
    return Refusal(ErrorCode.INVALID_ARGUMENT, "usage", verb=Verb.SESSIONS, given=given[:80])
