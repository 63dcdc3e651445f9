"""The program, with a clock that moves a day ahead at each SIGUSR1."""

import asyncio
import signal
import sys
import time

from threadwarden.bot import cli
from threadwarden.bot.engine import clock


class HurriedClock(clock.Clock):
    days = 0

    def __init__(self) -> None:
        super().__init__()
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, self._next_day)

    def now(self) -> float:
        return time.time() + 86400 * self.days

    def _next_day(self) -> None:
        self.days += 1
        self.notice_jump()


if __name__ == "__main__":
    clock.Clock = HurriedClock  # before the daemon is imported
    sys.exit(cli.main())
