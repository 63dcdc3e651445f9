"""What the bot needs of an agent adapter, and what it offers one."""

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
    """The bot's side, for one source on one host. Adapters read watches and never change them."""

    def watches(self) -> Iterable[Watch]: ...

    def watch(self, thread_id: str) -> Watch | None:
        """None also while another source has the thread."""

    def neighbours(self) -> Iterable[Watch]:
        """The watches of this host's other sources."""
        ...

    def neighbour(self, thread_id: str) -> Watch | None:
        """The thread's watch, while another source has it."""

    def peek(self, watch: Watch) -> Step:
        """For asking the rules a question."""
        ...

    def wants(self, thread_id: str, cwd: str) -> bool: ...

    def skips(self, folder: str) -> None:
        """It should be followed, and cannot be. Tell it again for as long as that lasts."""

    def observe(self, thread_id: str, observation: Observation) -> None:
        """A `Snapshot` makes the watch, or takes it over from a source that it outranks."""

    def together(self) -> AbstractContextManager[None]:
        """What is observed and remembered within is stored whole or not at all. No `await`."""
        ...

    def recall(self, key: str) -> Any: ...

    def remember(self, key: str, value: object) -> None:
        """Store JSON of the adapter's own, such as a cursor. None forgets it.

        The keys `ID` and `thread:ID` go when the thread with that id is forgotten.
        """

    def last_attached_at(self) -> float | None: ...

    def offers(self, capabilities: frozenset[Capability]) -> None:
        """The handshake is done, or the host turned out to lack something."""

    def limit_resets(self, at: float | None) -> None:
        """When the account's usage limit ends, or None while it is not exhausted."""

    def caught_up(self, began_at: float) -> None: ...

    def detached(self, problem: Problem) -> None: ...


class Agent:
    """An adapter implements `run`, and of the rest what its source can do."""

    async def run(self) -> None:
        """Stay attached for ever, reconnecting and catching up as needed."""
        raise NotImplementedError

    async def send(self, watch: Watch, write: Write, text: str) -> Delivery:
        """Send once. After `ACCEPTED`, proof of delivery comes as an observation."""
        raise NotDelivered("not_offered")

    async def look(self, thread_id: str) -> None:
        """Take a baseline of a thread that was just bound, or let go of a released one."""

    async def look_at_strangers(self) -> None:
        """The rules have changed, and may want threads that they did not want before."""

    def moved(self, watch: Watch) -> None:
        """The rules have taken a step, after which the watch may need less of its source."""

    def tidy(self) -> None:
        """Drop what is held for threads that have no watch, or no longer have one."""

    async def has_thread(self, thread_id: str) -> bool:
        return False

    async def discover(self) -> None:
        """Look for threads whose changes the host does not push."""

    async def skills(self, cwd: str) -> list[Skill]:
        return []
