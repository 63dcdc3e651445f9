"""The chats that pages go to and commands come from. `registry.py` says how to add one."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, Self

from ..messages import Card, Incoming, Outgoing
from ..problems import Problem

Json = dict[str, Any]
RATE_LIMITED = Problem("rate_limited", harmless=True)
_ADDED_TO_A_LINK = re.compile(r"^(?:https?://|mailto:)|/$")


class NotSent(Exception):
    """It is certain that the chat did not take the message."""

    def __init__(self, problem: Problem, retry_after: float | None = None) -> None:
        super().__init__(problem)
        self.problem, self.retry_after = problem, retry_after


class Unsendable(Exception):
    """The chat refuses this one message or edit, and would take others."""


class MaybeSent(Exception):
    """The call broke off or got a 5xx, and the message may have been posted."""


def no_reply(error: Exception) -> Problem:
    return Problem("unreachable", str(error) or "no reply")


@contextmanager
def repeatable() -> Iterator[None]:
    """Wraps a call that is safe to make again, so that every failure becomes `NotSent`."""
    try:
        yield
    except (MaybeSent, Unsendable) as error:
        raise NotSent(no_reply(error)) from None


def link_as_text(label: str, target: str) -> str:
    """Keeps a link's address beside its label, unless the app made the one from the other."""
    if not label:
        return target
    same = _ADDED_TO_A_LINK.sub("", target) == _ADDED_TO_A_LINK.sub("", label)
    return label if same or target.startswith("tel:") else f"{label} ({target})"


class Quota(NamedTuple):
    """A limit on posts and edits that would hold a page back for up to a minute."""

    place: str
    a_minute: int


class Lookup(Enum):
    ABSENT = auto()
    CANNOT_TELL = auto()


@dataclass(frozen=True)
class Sender:
    """Someone who wrote to the bot during `init`, and where."""

    user: str
    name: str
    chat: str
    text: str
    title: str | None = None
    topic: int | None = None
    private: bool = False  # nobody else reads that chat
    in_person: bool = True  # false for a forwarded or anonymous message


# Stores a message, durably, before it returns. The result is for the sender's eyes only.
Accept = Callable[[Incoming], str | None]
# Takes what is wrong with the connection, or None when it works.
Report = Callable[[Problem | None], None]


class Chat:
    """A chat that only sends needs nothing but `post`. The first four fields come from its table.

    Calls that write raise `NotSent`, `MaybeSent` or `Unsendable`. The difference decides whether
    a page is sent again, so raise `NotSent` only when it is certain.
    """

    name: str
    excerpts: bool = False
    operators: frozenset[str] = frozenset()
    takes_commands: bool = True
    sends_files: bool = False  # otherwise `post` gets the start of a card's file as a quotation
    command_prefix: str = "threadwarden "  # what a person types before a verb
    drops_messages: bool = False  # it gives up on delivering within minutes; see `missed`
    detour: str = ""  # where pages go now, if the configured place has moved or gone
    on_detour: Callable[[], None] | None = None
    quota: Quota | None = None
    pins: bool = False  # it has a pinned overview
    # A watch rule may name another place in the same service. That is a chat of its own, which
    # does not listen: the main one does, and finds each message's place among its `others`.
    main: "Chat | None" = None
    others: Sequence[tuple[Self, Accept]] = ()

    async def post(self, message: Outgoing) -> str:
        """Returns a reference by which replies and edits name the message. Its key will do."""
        raise NotImplementedError

    async def edit(self, ref: str, card: Card, mentions: Sequence[str] = ()) -> None:
        """The message keeps its mentions, and so stays among a person's unread."""
        raise Unsendable("this chat cannot edit")

    async def pin(self, ref: str) -> None:
        """Pins one of our messages, without notifying anyone."""

    async def find(self, message: Outgoing, since: float) -> str | Lookup:
        """Looks for a message after `MaybeSent`. `NotSent` means to look again later.

        A chat that posts a key only once may simply send it again.
        """
        return Lookup.CANNOT_TELL

    async def probe(self) -> None:
        """Raises `NotSent` or `MaybeSent` while a post would. Posts nothing."""

    async def check(self, thorough: bool = False) -> list[Problem]:
        """Tries the tokens without posting, and when `thorough` the channel too."""
        return []

    async def close(self) -> None:
        """Closes the connections."""

    # ---- for a chat that takes commands ----

    async def listen(self, accept: Accept, report: Report) -> None:
        """Receives for ever, and reconnects as needed."""

    def follows(self, ref: str, other: str) -> bool:
        """Whether the first message is known to have come after the other."""
        return False

    async def keys_at(self, ref: str) -> tuple[str, ...]:
        """The keys of the buttons on one of our messages, if the chat lets it be read back."""
        return ()

    async def missed(self, refs: Sequence[str], since: float) -> list[Incoming]:
        """What people wrote after these messages. Raises `NotSent` while the chat is down."""
        return []

    # ---- for a chat that `init` sets up ----

    async def check_latest_token(self) -> list[Problem]:
        """Tries the token that was just typed. Those listed after it are still empty."""
        return await self.check()

    async def find_senders(self, heard: Callable[[Sender], None], report: Report) -> None:
        """Passes on, for ever, who writes to the bot from now on, in whichever channel."""
