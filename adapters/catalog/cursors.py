"""A host's cursor, sealed to that host and the filters. It catches mistakes, and is no secret."""

import base64
import hashlib

from .records import Query

_SEAL = 6


def _seal(host_id: str, query: Query, cursor: bytes) -> bytes:
    facts = (host_id, query.search or "", query.archived, cursor)
    return hashlib.sha256(ascii(facts).encode()).digest()[:_SEAL]


def sealed(host_id: str, query: Query, cursor: str) -> str:
    """Only letters and digits, which no shell, phone or chat will rewrite."""
    data = _seal(host_id, query, cursor.encode()) + cursor.encode()
    return base64.b32encode(data).decode().rstrip("=").lower()


def opened(host_id: str, query: Query) -> str | None:
    """The host's own cursor, or None if the query's is damaged or was given for another."""
    given = query.cursor or ""
    try:
        cursor = base64.b32decode(given + "=" * (-len(given) % 8), casefold=True)[_SEAL:].decode()
    except ValueError:
        return None
    return cursor if sealed(host_id, query, cursor) == given else None
