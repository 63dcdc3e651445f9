"""Holds back what can wait, so that a chat's rate limit leaves room for what cannot."""

import time
from collections import defaultdict, deque

from ...adapters.chats import Chat
from ...adapters.store.outbox import Job, Kind, Status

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


class Pace:
    """Says how long each of a chat's jobs must wait."""

    def __init__(self, chat: Chat, budget: Budget) -> None:
        self._chat, self._budget, self._no_edit_until = chat, budget, 0.0
        # For each message that keeps changing: when its next edit is due, and how many it has had.
        self._runs: dict[int | None, tuple[float, int]] = {}

    def wait(self, job: Job) -> float:
        if job.state == Status.SENT:
            due, _ = self._runs.get(job.batch, (0, 0))
            pause = max(due, self._no_edit_until) - time.monotonic()
            return max(pause, self._budget.wait(self._chat, KEPT_FOR_PAGES))
        if job.kind in (Kind.PAGE, Kind.DIGEST) or job.subject.startswith("page:"):
            return self._budget.wait(self._chat, 0 if job.is_request else KEPT_FOR_REQUESTS)
        return self._budget.wait(self._chat, KEPT_FOR_PAGES)

    def hold_edits(self, seconds: float) -> None:
        self._no_edit_until = time.monotonic() + seconds

    def note_post(self) -> None:
        self._budget.spend(self._chat)

    def note_edit(self, message: int | None, is_digest: bool) -> None:
        self._budget.spend(self._chat)
        now = time.monotonic()
        self._runs = {key: run for key, run in self._runs.items() if now < run[0] + EDIT_PAUSE}
        _, before = self._runs.get(message, (0, 0))
        if is_digest:
            pause = min(EDIT_PAUSE << before, DIGEST_PAUSE)
        else:
            pause = EDIT_PAUSE if before + 1 >= QUICK_EDITS else 0
        self._runs[message] = now + pause, before + 1
