"""Holds back what can wait, so that a chat's rate limit leaves room for what cannot."""

import time
from collections import defaultdict, deque

from ...adapters.chats import Chat

MINUTE = 60
KEPT_FOR_PAGES = 8  # of a minute's calls; replies, reminders and edits leave them
KEPT_FOR_REQUESTS = 4  # of those; other pages leave them
QUICK_EDITS = 3  # of one message in a row; further changes wait, and go as one edit
EDIT_PAUSE = 1
DIGEST_PAUSE = 15  # the longest; a digest's pauses double up to this


class Budget:
    """Counts the calls to each place that has a limit by the minute. Chats may share a place."""

    def __init__(self) -> None:
        self._calls = defaultdict[str, deque[float]](deque)

    def spend(self, chat: Chat) -> None:
        if quota := chat.quota:
            (calls := self._calls[quota.place]).append(time.monotonic())
            if len(calls) > quota.a_minute:
                calls.popleft()

    def wait(self, chat: Chat, leaving: int) -> float:
        """The seconds until a call would still leave this many. The chat itself limits the last."""
        if not (leaving and (quota := chat.quota)):
            return 0
        calls, most = self._calls[quota.place], quota.a_minute - leaving
        return max(0, calls[-most] + MINUTE - time.monotonic()) if len(calls) >= most else 0


class EditPauses:
    """Spaces the edits of a message that keeps changing."""

    def __init__(self) -> None:
        self._all_until = 0.0
        self._runs: dict[int | None, tuple[float, int]] = {}  # when the next is due; how many

    def wait(self, message: int | None) -> float:
        due, _ = self._runs.get(message, (0, 0))
        return max(0, max(due, self._all_until) - time.monotonic())

    def hold_all(self, seconds: float) -> None:
        self._all_until = time.monotonic() + seconds

    def note(self, message: int | None, is_digest: bool) -> None:
        now = time.monotonic()
        self._runs = {key: run for key, run in self._runs.items() if now < run[0] + EDIT_PAUSE}
        _, before = self._runs.get(message, (0, 0))
        if is_digest:
            pause = min(EDIT_PAUSE << before, DIGEST_PAUSE)
        else:
            pause = EDIT_PAUSE if before + 1 >= QUICK_EDITS else 0
        self._runs[message] = now + pause, before + 1
