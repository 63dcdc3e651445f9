"""What the bot needs of a chat adapter."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Protocol

from ..messages import Card, Incoming, Outgoing
from ..problems import Problem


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


class Lookup(Enum):
    ABSENT = auto()
    CANNOT_TELL = auto()


# Stores a message, durably, before it returns. The result is for the sender's eyes only.
Accept = Callable[[Incoming], str | None]
Report = Callable[[Problem | None], None]


class Chat(Protocol):
    name: str
    excerpts: bool
    operators: frozenset[str]
    command_prefix: str  # what a person types before a verb
    drops_messages: bool = False  # that it could not deliver within minutes; see `missed`
    detour: str = ""  # where pages go now, if the configured place has moved or gone
    on_detour: Callable[[], None] | None = None

    async def check(self, thorough: bool = False) -> list[Problem]:
        """Try the tokens, without posting; and when `thorough`, the channel too."""
        ...

    async def listen(self, accept: Accept, report: Report) -> None:
        """Receive for ever, reconnecting as needed."""
        ...

    async def post(self, message: Outgoing) -> str:
        """Returns a reference to the message, by which replies and edits name it."""
        ...

    async def edit(self, ref: str, card: Card, rang: bool = False) -> None:
        """With `rang` it keeps its mentions, and so its place among what a person has to read."""
        ...

    def follows(self, ref: str, other: str) -> bool:
        """Whether the first message is known to have come after the other."""
        ...

    async def find(self, message: Outgoing, since: float) -> str | Lookup:
        """After `MaybeSent`: look for the message. `NotSent` means to look again later.

        A chat that posts a key only once may simply send it again.
        """
        return Lookup.CANNOT_TELL

    async def probe(self) -> None:
        """Raises `NotSent` or `MaybeSent` while a post would. Posts nothing."""

    async def keys_at(self, ref: str) -> tuple[str, ...]:
        """Of the buttons on one of our messages, in a chat that lets it be read back."""
        return ()

    async def missed(self, refs: Sequence[str], since: float) -> list[Incoming]:
        """What people wrote, in reply to these messages or, after them, to none.

        Raises `NotSent` while the chat is down.
        """
        return []

    async def close(self) -> None: ...
