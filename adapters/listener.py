"""A listening socket whose callers cannot use up the file descriptors that paging needs."""

import socket
import time
from contextlib import suppress
from typing import Any

MOST_CONNECTIONS = 100


class _Connection(socket.socket):
    def __init__(self, accepted: socket.socket) -> None:
        super().__init__(fileno=accepted.detach())
        self.answered, self.quiet_since = False, time.monotonic()

    def send(self, *arguments: Any) -> int:
        self.answered, self.quiet_since = True, time.monotonic()
        return super().send(*arguments)


class Listener(socket.socket):
    """Past the limit, it hangs up on the caller to whom we have been silent for longest.

    With `spares_answered`, a caller that has been sent anything no longer counts.
    """

    def __init__(self, bound: socket.socket, spares_answered: bool = False) -> None:
        super().__init__(fileno=bound.detach())
        self._spares_answered, self._just_accepted = spares_answered, False
        self._counted: list[_Connection] = []

    def accept(self) -> tuple[socket.socket, Any]:
        # asyncio would take the whole backlog before it answers or closes any.
        if self._just_accepted:
            self._just_accepted = False
            raise BlockingIOError
        accepted, address = super().accept()
        self._just_accepted = True
        self._counted = [
            each
            for each in self._counted
            if each.fileno() >= 0 and not (each.answered and self._spares_answered)
        ]
        if len(self._counted) >= MOST_CONNECTIONS:
            self._counted.remove(quietest := min(self._counted, key=lambda each: each.quiet_since))
            with suppress(OSError):
                quietest.shutdown(socket.SHUT_RDWR)  # its server sees a hang-up, and closes it
        self._counted.append(connection := _Connection(accepted))
        return connection, address
