"""A connection that queries share, and that closes once it has been idle for a while."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from ..agents import AgentUnavailable
from ..agents.codex.rpc import Rpc, RpcError

Opener = Callable[[], AbstractAsyncContextManager[Rpc]]


class _Connection:
    """Lives in a task of its own, so that no query waits for it to close."""

    def __init__(self, opener: Opener) -> None:
        self.rpc: Rpc | None = None
        self.users = 0
        self.settled = asyncio.Event()
        self.timer: asyncio.TimerHandle | None = None
        self._ending = False
        self.task = asyncio.create_task(self._hold(opener))

    @property
    def usable(self) -> bool:
        return not (self._ending or (self.rpc and self.rpc.closed))

    def end(self) -> None:
        if not self._ending:  # a second cancel would cut the clean-up short
            self._ending = True
            self.task.cancel()

    async def _hold(self, opener: Opener) -> None:
        try:
            async with opener() as self.rpc:
                self.settled.set()
                await self.rpc.ended.wait()
                self._ending = True
        except Exception:  # whatever it was, its users find no connection
            pass
        finally:
            self._ending = True
            self.settled.set()


class KeptConnection:
    def __init__(self, opener: Opener, idle: float) -> None:
        self._opener, self._idle = opener, idle
        self._current: _Connection | None = None
        self._open: set[_Connection] = set()

    @asynccontextmanager
    async def use(self) -> AsyncIterator[Rpc]:
        if self._current is None or not self._current.usable:
            self._current = made = _Connection(self._opener)
            self._open.add(made)
            made.task.add_done_callback(lambda _: self._open.discard(made))
        connection = self._current
        connection.users += 1
        if connection.timer:
            connection.timer.cancel()
        try:
            await connection.settled.wait()
            if connection.rpc is None or not connection.usable:
                raise AgentUnavailable("no connection")
            yield connection.rpc
        except BaseException as error:
            # A refusal shows that the server is alive. After anything else, start afresh.
            if self._current is connection and not isinstance(error, RpcError):
                self._current = None
            raise
        finally:
            connection.users -= 1
            if not connection.users:
                idle = self._idle if self._current is connection else 0
                connection.timer = asyncio.get_running_loop().call_later(idle, connection.end)

    async def close(self) -> None:
        for connection in self._open:
            connection.end()
        if self._open:
            await asyncio.wait([connection.task for connection in self._open])
