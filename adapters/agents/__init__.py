"""What the bot needs of an agent adapter, and what it offers one."""

from collections.abc import Iterable
from typing import Protocol

from ...supervisor.commands import Skill, Write
from ...supervisor.observations import Observation
from ...supervisor.vocabulary import Capability
from ...supervisor.watch import Watch
from ..problems import Problem


class NotDelivered(Exception):
    """It is certain that the agent did not get the write. The argument names why."""


class HostUnavailable(Exception):
    """The host did not answer, so whatever was sent may or may not have arrived."""


class Observer(Protocol):
    """The bot's side, for one host. Adapters read watches and never change them."""

    def watches(self) -> Iterable[Watch]: ...

    def watch(self, thread_id: str) -> Watch | None: ...

    def wants(self, thread_id: str, cwd: str) -> bool: ...

    def observe(self, thread_id: str, observation: Observation) -> None: ...

    def last_attached_at(self) -> float | None: ...

    def offers(self, capabilities: frozenset[Capability]) -> None:
        """The handshake is done, or the host turned out to lack something."""

    def limit_resets(self, at: float | None) -> None:
        """When the account's usage limit ends, or None while it is not exhausted."""

    def caught_up(self, began_at: float) -> None: ...

    def detached(self, problem: Problem) -> None: ...


class Agent(Protocol):
    async def run(self) -> None:
        """Stay attached for ever, reconnecting and catching up as needed."""

    async def send(self, watch: Watch, write: Write, text: str) -> None:
        """Send once. Returning means accepted; proof of delivery comes as an observation."""

    async def look(self, thread_id: str) -> None:
        """Take a baseline of a thread that was just bound, or let go of a released one."""

    def let_go(self, thread_id: str) -> None:
        """The watch expects no more events, so the host may put the thread away."""

    async def has_thread(self, thread_id: str) -> bool: ...

    async def discover(self) -> None:
        """Look for threads whose changes the host does not push."""

    async def skills(self, cwd: str) -> list[Skill]: ...
