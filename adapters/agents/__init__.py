"""One folder for each way to follow an agent, and here the interface that they all share."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from ...supervisor.model.commands import Skill, Write
from ...supervisor.model.enums import Capability, Delivery
from ...supervisor.model.observations import Observation
from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from ..problems import Problem


class NotDelivered(Exception):
    """It is certain that the agent did not get the write. The argument names why."""


class AgentUnavailable(Exception):
    """The host did not answer, so whatever was sent may or may not have arrived."""


class Observer(Protocol):
    """What an adapter may ask of the bot, and tell it. It reads watches and never changes them."""

    def watches(self, ended: bool = True) -> Iterable[Watch]:
        """This source's watches. Each one that has ended is read from the store."""
        ...

    def watch(self, thread_id: str) -> Watch | None:
        """The thread's watch, unless another source has the thread."""

    def neighbours(self) -> Iterable[Watch]:
        """The watches of this host's other sources, if their agents may still be there.

        A transcript never says that its agent has left, so each folder's latest is among them.
        """
        ...

    def neighbour(self, thread_id: str) -> Watch | None:
        """The thread's watch, while another source has it."""

    def peek(self, watch: Watch) -> Step:
        """A step that is never stored, with which to ask the rules a question."""
        ...

    def wants(self, thread_id: str, cwd: str) -> bool: ...

    def skips(self, folder: str) -> None:
        """Report a folder that cannot be followed, and repeat that for as long as it lasts."""

    def observe(self, thread_id: str, observation: Observation) -> None:
        """Report a change. A `Snapshot` may create the watch, or take it from a lesser source."""

    def together(self) -> AbstractContextManager[None]:
        """Store all that is observed and remembered inside, or none. Do not `await` inside."""
        ...

    def recall(self, key: str) -> Any: ...

    def remember(self, key: str, value: object) -> None:
        """Store JSON of the adapter's own, such as a cursor. None forgets it.

        The keys `ID` and `thread:ID` are deleted when the thread with that id is forgotten.
        """

    def last_attached_at(self) -> float | None: ...

    def offers(self, capabilities: frozenset[Capability]) -> None:
        """Declare what the source can do: after the handshake, and when it proves to do less."""

    def limit_resets(self, at: float | None) -> None:
        """Report when the account's usage limit ends, or None while it is not exhausted."""

    def caught_up(self, began_at: float) -> None: ...

    def detached(self, problem: Problem) -> None: ...


class Agent:
    """An adapter overrides `run`, and whichever other methods its source can support."""

    async def run(self) -> None:
        """Stay attached for ever, reconnecting and catching up as needed."""
        raise NotImplementedError

    async def send(self, watch: Watch, write: Write, text: str) -> Delivery:
        """Send once. After `ACCEPTED`, proof of delivery comes as an observation."""
        raise NotDelivered("not_offered")

    async def start_thread(self, cwd: str, repository: str) -> str:
        """Make a thread with the user's own settings and no message, and return its id."""
        raise NotDelivered("not_offered")

    async def look(self, thread_id: str) -> None:
        """Take a snapshot of a thread that was just watched, or let go of a released one."""

    async def look_at_unwatched(self) -> None:
        """Look at the unwatched threads again, since the rules have changed."""

    def moved(self, watch: Watch) -> None:
        """Called after each step of the watch, to release whatever it no longer needs."""

    def tidy(self) -> None:
        """Drop what is held for threads that have no watch, or no longer have one."""

    async def has_thread(self, thread_id: str) -> bool:
        return False

    async def discover(self) -> None:
        """Look for threads whose changes the host does not push."""

    async def skills(self, cwd: str) -> list[Skill]:
        return []
