"""Pauses between tries that grow, but stay short enough for a link to recover within seconds."""


class Backoff:
    def __init__(self, longest: float, first: float = 0.25) -> None:
        self._first = self._next = first
        self._longest = longest

    def next(self) -> float:
        pause, self._next = self._next, min(self._next * 2, self._longest)
        return pause

    def reset(self) -> None:
        self._next = self._first
