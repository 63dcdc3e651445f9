"""Every message between a gateway and a node. The fields' names are the wire format.

A `seat` identifies a machine, and so tells apart two machines that were given the same node id.
"""

import json
import re
from dataclasses import fields, is_dataclass, replace
from datetime import time
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from ...supervisor.model.commands import Caller, Command, Write
from ...supervisor.model.enums import ErrorCode
from ...supervisor.model.pages import Page
from ...supervisor.model.step import Note, Presence
from ...supervisor.model.watch import Watch
from ...templates.untrusted import visible
from ..catalog import records

PROTOCOL = 1
LARGEST = 900_000
LARGEST_HELLO = 4000
LARGEST_HEAD = 500
MOST_EFFECTS = 1000
MOST_VALUES = 20_000  # in a message, since each may cost an error's worth of memory
MOST_PROJECTS = 20
MOST_ENTRIES = 64  # of a log, in one message
MOST_UNCONFIRMED = 256  # entries of a log

_UNUSUAL = re.compile(rb"\\[urbf]|[\x7f-\xff]")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_A_TIME = re.compile(r"(.*_)?(at|since|until)|timed_from")  # the names of fields that hold one

Number = Annotated[int, Field(ge=0, lt=2**53)]
Moment = Annotated[float, Field(ge=0, lt=1e11)]
Tag = Annotated[str, Field(max_length=32)]


class Consent(StrEnum):
    CATALOG = "catalog"
    WATCH = "watch"
    EXCERPTS = "excerpts"
    WRITES = "writes"


class Unreadable(ValueError):
    """A message is malformed, or past a limit."""


class Message(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, serialize_by_alias=True)

    def dump(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode()

    @classmethod
    def read(cls, body: bytes, spell_out: bool = False) -> Self:
        if _values(body) > MOST_VALUES and _values(_STRING.sub(b"", body)) > MOST_VALUES:
            raise Unreadable(f"it holds more than {MOST_VALUES:,} values")
        try:
            if spell_out:
                return cls.model_validate(_visible(json.loads(body)))
            return cls.model_validate_json(body)
        except (ValueError, RecursionError):  # their text would quote the message
            raise Unreadable("it is malformed, or of another version") from None

    @classmethod
    def from_node(cls, body: bytes) -> Self:
        """Spells out the control codes in every string, since a page may show any of them."""
        return cls.read(body, spell_out=bool(_UNUSUAL.search(body)))


def _values(text: bytes) -> int:
    return text.count(b",") + text.count(b"[") + text.count(b"{")


def _visible(value: object) -> object:
    if isinstance(value, dict):
        return {visible(name): _visible(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_visible(item) for item in value]
    return visible(value) if isinstance(value, str) else value


class Position(Message):
    """A place in a node's log. A new epoch starts a log afresh, from number 1."""

    epoch: Number = 0
    number: Number = 0
    mark: Tag = ""  # the entry's hash, since a log restored from a backup uses its numbers again


class Head(Position):
    """The first of a log entry's two lines on the wire. A message may hold several entries."""

    follows: Tag = ""  # the mark of the entry before
    asks: bool = False  # the entry posts a page that waits on a person
    seat: Tag = ""


class Hello(Message):
    """A node's heartbeat."""

    protocol: int
    at: Moment  # by its own clock, which an order's expiry is given in
    offers: frozenset[Consent] = frozenset()
    label: Annotated[str, Field(max_length=200)] = ""
    logged: Position = Position()
    seat: Tag = ""
    leaving: bool = False
    projects: Annotated[
        tuple[Annotated[str, Field(max_length=40)], ...], Field(max_length=MOST_PROJECTS)
    ] = ()


class Paging(Message):
    after: float
    stall: float
    remind: float
    reminders: int
    quiet_hours: tuple[time, time] | None
    summary_at: tuple[time, ...]
    timezone: str


class Welcome(Message):
    """The gateway's reply to a hello. It is also sent whenever any of it changes."""

    approved: frozenset[Consent]
    applied: Position
    beat: float
    paging: Paging
    presence: Presence = Field(alias="desk")
    summary_at: float
    summarised: tuple[str, ...] = ()  # the pages that the last summary told of
    resend: bool = False  # what came after `applied` is lost
    reply: bool = False  # the node is to say hello at once
    seat: str = ""  # of the machine that counts as this node
    revoked: bool = False
    batch: int = 1  # how many entries of the log the gateway takes in one message


class LoggedEffect(Message):
    """An effect of a step."""

    kind: Literal["note", "post", "edit", "remind", "receipt"]
    note: Note | None = None
    page: Page | None = None
    write: Write | None = None
    at: Moment = 0  # of its step, in a merged report


class Update(Message):
    """An entry in a node's log: a watch's step or merged steps, or the list of its threads."""

    at: Moment
    watch: Watch | None = None
    effects: Annotated[tuple[LoggedEffect, ...], Field(max_length=MOST_EFFECTS)] = ()
    roll: tuple[str, ...] | None = None  # the ids of all the threads that it watches
    since: Moment = 0  # the first of the merged steps
    missed: bool = False  # a page that has since closed is left out


class Order(Message):
    """A command for one of the node's threads."""

    id: str
    expires_at: float
    command: Command  # its thread is named by id
    caller: Caller
    readable: bool = False  # the caller was shown all that its page asks for
    waits: bool = False  # the result comes only once the write has been sent
    seat: str = ""


class Refused(Message):
    code: ErrorCode
    why: str
    details: dict[str, Any] = {}


class Result(Message):
    logged: Position = Position()  # the place in the log by which the order's effects are known
    facts: dict[str, Any] = {}
    refused: Refused | None = None


class ListRequest(Message):
    id: str
    query: records.Query
    seat: str = ""


class ListReply(Message):
    page: records.Page | None = None
    error: Literal["APP_SERVER_UNAVAILABLE", "NODE_LIST_FAILED"] | None = None


def shifted(value: Any, seconds: float, name: str = "") -> Any:
    """Moves every time in a message to another clock. Zero stands for "never", and stays."""
    if isinstance(value, float):
        return value + seconds if value and _A_TIME.fullmatch(name) else value
    if isinstance(value, list | tuple):
        return type(value)(shifted(item, seconds) for item in value)
    if isinstance(value, dict):
        return {key: shifted(item, seconds, key) for key, item in value.items()}
    if isinstance(value, BaseModel):
        return value.model_copy(update=shifted(dict(value), seconds))
    if is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        return replace(value, **shifted(parts, seconds))
    return value
