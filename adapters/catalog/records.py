"""A catalog query, and the only fields that a host may give in reply."""

import base64
import hashlib
from typing import Annotated, Any, Literal, Protocol

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from ...templates.untrusted import redact, storable

DEADLINE = 20
MOST_SESSIONS = 100
LONGEST_SEARCH = 500
LONGEST_CURSOR = 4096
LONGEST_HOST_ID = 256
_SEAL = 6  # bytes

Kind = Literal["gateway", "node"]
Code = Literal["NODE_OFFLINE", "APP_SERVER_UNAVAILABLE", "NODE_INVOKE_FAILED", "NODE_LIST_FAILED"]


def host_id(kind: Kind, own_id: str) -> str:
    plain = f"{kind}:{own_id}"
    if len(plain) <= LONGEST_HOST_ID:
        return plain
    return f"{kind}:sha256:{hashlib.sha256(own_id.encode()).hexdigest()}"


def _cut(most: int, secrets: bool = False) -> BeforeValidator:
    def cut(value: object) -> object:
        if not isinstance(value, str):
            return value
        # Redacted before the cut, which could leave too little of a secret to know it by.
        text = redact(value[: most + 2000]) if secrets else value
        return storable(text[:most])

    return BeforeValidator(cut)


def _first_flags(value: object) -> object:
    return value[:16] if isinstance(value, list) else value


def _no_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("needs a number")
    return value


_Text = Annotated[str | None, _cut(500, secrets=True)]
_Flag = Annotated[str, _cut(128)]
_Time = Annotated[int, Field(ge=0, lt=2**53)] | None
# A cut cursor would be useless, so a long one is refused. This leaves room for the catalog's seal.
_HostCursor = Annotated[str, Field(pattern=r"^[ -~]+$", max_length=2500)] | None


class Query(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid")

    search: Annotated[str, Field(max_length=LONGEST_SEARCH)] | None = None
    archived: bool = False
    limit: Annotated[int, Field(ge=1, le=MOST_SESSIONS), BeforeValidator(_no_bool)] = 50
    cursor: Annotated[str, Field(min_length=1, max_length=LONGEST_CURSOR)] | None = None
    host: Annotated[str, Field(min_length=1, max_length=LONGEST_HOST_ID)] | None = None

    def matches(self, session: "Session") -> bool:
        return not self.search or self.search.casefold() in (session.name or "").casefold()


class _Record(BaseModel):
    """Fields are read in snake case or camel case, and unknown ones are dropped."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, alias_generator=to_camel, populate_by_name=True
    )

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Session(_Record):
    """What a host tells of a thread. No other field leaves its host."""

    thread_id: Annotated[str, Field(min_length=1), _cut(256)]
    session_id: Annotated[str | None, _cut(256)] = None
    name: _Text = None
    cwd: Annotated[str | None, _cut(4096)] = None
    status: Annotated[str, _cut(64)] = "notLoaded"
    active_flags: Annotated[tuple[_Flag, ...], BeforeValidator(_first_flags)] = ()
    archived: bool = False
    created_at: _Time = None
    updated_at: _Time = None
    recency_at: _Time = None
    source: Annotated[str | None, _cut(500)] = None
    model_provider: Annotated[str | None, _cut(500)] = None
    cli_version: Annotated[str | None, _cut(500)] = None
    git_branch: _Text = None


class Page(_Record):
    sessions: Annotated[list[Session], Field(max_length=MOST_SESSIONS)]
    next_cursor: _HostCursor = None
    backwards_cursor: _HostCursor = None


class CatalogError(Exception):
    """A host has failed. Only a code is kept, since a server's words may hold anything."""

    def __init__(self, code: Code) -> None:
        super().__init__(code)
        self.code: Code = code


class CatalogHost(Protocol):
    host_id: str
    label: str
    kind: Kind
    own_id: str  # its `endpointId` or `nodeId`

    async def list(self, query: Query) -> Page:
        """The query's cursor is one that this host gave. Raises `CatalogError`."""
        ...


def sealed(host_id: str, query: Query, cursor: str) -> str:
    """Tie a host's cursor to that host and the query's filters. The seal only catches mistakes."""
    facts = (host_id, query.search or "", query.archived, cursor.encode())
    data = hashlib.sha256(ascii(facts).encode()).digest()[:_SEAL] + cursor.encode()
    # Only letters and digits, which no shell, phone or chat will rewrite.
    return base64.b32encode(data).decode().rstrip("=").lower()


def opened(host_id: str, query: Query) -> str | None:
    """The host's own cursor, or None if the query's is damaged or was given for another."""
    given = query.cursor or ""
    try:
        cursor = base64.b32decode(given + "=" * (-len(given) % 8), casefold=True)[_SEAL:].decode()
    except ValueError:
        return None
    return cursor if sealed(host_id, query, cursor) == given else None
