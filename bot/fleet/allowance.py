"""How often one node may do something, so that it cannot crowd out the rest."""

import time


class Allowance:
    def __init__(self, at_once: int, a_second: float) -> None:
        self._most, self._rate = at_once, a_second
        self._left, self._at = float(at_once), time.monotonic()

    def spend(self) -> bool:
        now = time.monotonic()
        self._left, self._at = min(self._most, self._left + (now - self._at) * self._rate), now
        if allowed := self._left >= 1:
            self._left -= 1
        return allowed
