"""What is known of one thread on one connection, and to whom its news goes."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field

from ....supervisor.model.observations import Observation
from .. import AgentUnavailable, Observer
from . import sub_agents
from .open_requests import OpenRequests
from .rpc import Json, Rpc, RpcError
from .stream import TurnStream

SHAPE_ERRORS = (KeyError, TypeError, AttributeError, IndexError)


@dataclass(frozen=True)
class Surroundings:
    """What the threads on one connection share."""

    rpc: Rpc
    observer: Observer
    local: bool
    root_of: Callable[[str], Awaitable[str | None]]
    spawn: Callable[[Coroutine[None, None, None]], asyncio.Task[None]]


@dataclass
class Thread:
    id: str
    around: Surroundings
    root: str | None = None  # the watched thread that this one is, or works for
    cwd: str = ""
    active: bool = False
    hidden: bool = False
    subscribed: bool = False
    requests: OpenRequests = field(default_factory=OpenRequests)
    stream: TurnStream = field(default_factory=TurnStream)
    backlog: deque[Json] = field(default_factory=deque)  # the events that wait for a look to end

    @property
    def is_root(self) -> bool:
        return self.root == self.id

    @property
    def wanted_live(self) -> bool:
        watch = self.around.observer.watch(self.id) if self.is_root else None
        # An interrupted thread reads idle before we hear that its requests are withdrawn.
        open_ended = self.active or bool(self.requests.by_key)
        return self.root is not None and (open_ended or bool(watch and watch.expects_events))

    def emit(self, observation: Observation) -> None:
        told = observation if self.is_root else sub_agents.for_parent(self.id, observation)
        if self.root and told:
            self.around.observer.observe(self.root, told)

    async def let_go(self) -> None:
        self.subscribed = False
        with suppress(RpcError, AgentUnavailable):
            await self.around.rpc.call("thread/unsubscribe", threadId=self.id)
