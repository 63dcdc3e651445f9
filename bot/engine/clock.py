"""Wall time. The event loop's timers stand still while a laptop sleeps, so jumps are announced."""

import time
from collections.abc import Callable

JUMP = 2


class Clock:
    def __init__(self) -> None:
        self.on_jump: Callable[[], None] = lambda: None
        self._offset = self.now() - time.monotonic()

    def now(self) -> float:
        return time.time()

    def notice_jump(self) -> None:
        offset = self.now() - time.monotonic()
        if abs(offset - self._offset) > JUMP:
            self.on_jump()
            self._offset = offset  # last, so that a jump that could not be stored is told again
