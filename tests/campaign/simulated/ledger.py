"""What was done and seen in one night. The checker has this, and no more."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Entry:
    """A row of the journal, read as it is committed, so that no restore can take it back."""

    at: float  # on the loop's clock, as are all times here that do not say otherwise
    wall: float  # on the machine's
    thread: str | None
    turn: str | None  # the one that the stored watch was in
    event: str
    facts: dict
    subject: object = None  # of a page: its request, its write, or the silence that it tells of
    undone_at: float | None = None  # by a restore


@dataclass
class Message:
    """One that a chat has stored."""

    chat: str
    ref: str
    key: str
    is_page: bool
    versions: list = field(default_factory=list)  # when, and the card
    in_doubt: bool = False  # the bot could not learn, or could not keep, that it was stored


@dataclass
class Order:
    """A message or a press. However often it is delivered, it may cause one write."""

    at: float
    chat: str
    user: str
    ref: str  # of the message typed or pressed
    thread: str
    words: str  # the command, or the button's label
    about: Message | None  # the page pressed or replied to


@dataclass
class Send:
    """A call of an adapter's `send`."""

    at: float
    thread: str
    id: str
    action: str
    sent_as: str
    channel: str
    user: str
    ref: str | None
    approves: str | None  # the request's text
    taken: bool = False


@dataclass
class Check:
    """A run of the verifier that came to its end."""

    at: float
    thread: str
    tree: int
    verdict: str


@dataclass
class Landing:
    """A task's commit, as it came onto the base."""

    at: float
    thread: str
    commit: str


@dataclass
class Ledger:
    threads: dict = field(default_factory=dict)  # by name
    journal: list[Entry] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)
    sends: list[Send] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    landings: list[Landing] = field(default_factory=list)
    gaps: Counter[str] = field(default_factory=Counter)  # in which a source was cut, by source
    mishaps: list[str] = field(default_factory=list)  # errors in the bot that no fault explains
