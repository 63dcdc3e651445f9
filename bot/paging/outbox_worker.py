"""Empties one chat's outbox: urgent pages first, bursts folded, and each result told apart."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from ...adapters.chats import Chat, Lookup, MaybeSent, NotSent, Unsendable, no_reply
from ...adapters.messages import Card, Outgoing, Section
from ...adapters.problems import Problem
from ...adapters.store.outbox import Priority, Row
from ...adapters.waiting import Backoff, at_most
from ...templates.untrusted import label
from ...templates.words import say
from ..engine.engine import Engine
from ..engine.full_disk import until_stored
from . import folding
from .unconfirmed import Doubts

log = logging.getLogger(__name__)

BURST = 3  # this many waiting pages go as one message
BURST_WINDOW = 0.5  # and after this many open ones in this time, the next wait for company
GATHER = 1.0
JOIN_WITHIN = 600  # a cause that hits a further thread within this time extends its page
SETTLE = 0.5  # a chat may take a moment to show what it has accepted
QUICK_EDITS = 3  # of one message in as many seconds; further changes wait, and go as one edit
DOUBTS_POLL = 1
_FOLDED = ("page", "reminder")


class OutboxWorker:
    def __init__(self, chat: Chat, engine: Engine) -> None:
        self.chat = chat
        self.problem: Problem | None = None
        self.idle = asyncio.Event()
        self.posting = asyncio.Lock()
        self.on_arrival: list[Callable[[Sequence[Row]], None]] = []
        self._engine, self._outbox = engine, engine.store.outbox
        self._doubts = Doubts(chat, engine)
        self._wake = asyncio.Event()
        self._backoff = Backoff(longest=5)
        self._owed = False  # a page waits for its notice
        self._recent: deque[tuple[float, Row]] = deque(maxlen=BURST)
        self._edits: deque[tuple[float, int | None]] = deque(maxlen=50)

    def wake(self) -> None:
        self.idle.clear()
        self._wake.set()

    async def run(self) -> None:
        backoff = self._backoff
        await until_stored(self._doubts.take_over)
        while True:
            self._wake.clear()
            try:
                busy = await self._next_job()
            except NotSent as refusal:
                self._report(refusal.problem)
                if refusal.retry_after is None:
                    await self._rest(backoff.next())
                else:
                    await asyncio.sleep(refusal.retry_after)
            except MaybeSent as error:
                self._report(no_reply(error))
                await asyncio.sleep(SETTLE)
                await self._rest(backoff.next() - SETTLE)
            except Exception:
                log.exception("%s: sending failed; trying again", self.chat.name)
                await asyncio.sleep(backoff.next())
            else:
                if not busy:
                    self._all_is_well()
                    self.idle.set()
                    await self._rest(DOUBTS_POLL if self._owed else None)

    def _all_is_well(self) -> None:
        self.problem = None
        self._backoff.reset()

    def adopt(self, ref: str, keys: Sequence[str], seen_at: float) -> None:
        """Call while holding `posting`."""
        self._doubts.adopt(ref, keys, seen_at)
        self.wake()

    async def _rest(self, seconds: float | None) -> None:
        """A new page ends the pause, so that an edit that keeps failing cannot delay it."""
        async with at_most(seconds):
            await self._wake.wait()

    def _report(self, problem: Problem) -> None:
        if problem != self.problem and problem.name != "rate_limited":
            log.warning("%s: %s", self.chat.name, problem.explanation)
        self.problem = problem

    async def _next_job(self) -> bool:
        work = self._outbox.work(self.chat.name)
        in_doubt, doubted, queued, outdated = (
            [row for row in work if row.state == state]
            for state in ("sending", "doubted", "queued", "sent")
        )
        queued = _unless_a_part_is_missing(queued, [*doubted, *outdated])
        self._owed = bool(doubted)
        doubted = doubted if self._doubts.due else []
        if not (in_doubt or doubted or queued or outdated) or not self._engine.lease.held():
            return False
        if in_doubt:
            await self._or_edit(self._look_for(in_doubt[0]), outdated)
        elif not queued and doubted:
            await self._or_edit(self._own_up(doubted[0]), outdated)
        elif not queued:
            await self._edit(self._outbox.batch(outdated[0]))
        elif queued[0].kind in _FOLDED and self._in_a_burst():
            self._recent.clear()
            await asyncio.sleep(GATHER)
        elif not self._join_earlier(queued[0]):
            await self._post(_together(queued))
        return True

    async def _or_edit(self, job: Awaitable[None], outdated: Sequence[Row]) -> None:
        """A chat that fails every post may still let an answered page lose its buttons."""
        try:
            await job
        except (NotSent, MaybeSent) as failure:
            if outdated and not getattr(failure, "retry_after", None):
                with suppress(NotSent, MaybeSent):
                    await self._edit(self._outbox.batch(outdated[0]))
            raise

    def _in_a_burst(self) -> bool:
        if len(self._recent) < BURST or time.monotonic() - self._recent[0][0] > BURST_WINDOW:
            return False
        return not any(self._outbox.batch(row)[0].card.closed for _, row in self._recent)

    def _join_earlier(self, row: Row) -> bool:
        earlier = row.shared and self._outbox.latest_shared(self.chat.name, row.shared)
        now = self._engine.clock.now()
        if not earlier or row.repeat or earlier.card.closed:
            return False
        batch = self._outbox.batch(earlier)
        if now - (batch[0].sent_at or 0) > JOIN_WITHIN or not folding.fits([*batch, row]):
            return False
        self._outbox.join([row], earlier.ref or "", batch[0].batch or 0, now)
        self._arrived([row])
        return True

    def _outgoing(self, rows: Sequence[Row]) -> Outgoing:
        first, card, reply_to = rows[0], folding.message_card(rows), rows[0].reply_to
        if first.kind == "reminder":
            pages = {self._ref_of_page(row) for row in rows}
            reply_to = pages.pop() if len(pages) == 1 else None
        elif first.kind == "page" and all(row.handle == first.handle for row in rows):
            reply_to = self._outbox.chain_end(first.channel, first.handle)
        return Outgoing(
            key=f"{self._engine.store.installation}-{min(row.id for row in rows)}",
            card=card,
            reply_to=reply_to,
            silent=card.closed or all(row.silent for row in rows),
            is_page=first.kind in _FOLDED,
            repeat=first.repeat,
        )

    def _ref_of_page(self, reminder: Row) -> str | None:
        copies = self._outbox.of_page(reminder.page or "")
        return next((row.ref for row in copies if row.channel == reminder.channel), None)

    async def _post(self, rows: Sequence[Row]) -> None:
        message = self._outgoing(rows)
        async with self.posting:
            self._outbox.sending(rows, self._engine.clock.now())
            try:
                ref = await self._post_something(message)
            except NotSent:
                await until_stored(lambda: self._outbox.requeue(rows))
                raise
            except Unsendable:
                await until_stored(lambda: self._give_up(rows, self._outbox.unconfirmed))
                return
            await until_stored(lambda: self._outbox.sent(rows, ref))
        self._all_is_well()
        self._arrived(rows)
        if rows[0].kind in _FOLDED:
            self._recent.append((time.monotonic(), replace(rows[0], batch=rows[0].id)))

    def _arrived(self, rows: Sequence[Row]) -> None:
        for tell in self.on_arrival:
            tell(rows)

    async def _post_something(self, message: Outgoing) -> str:
        if message.reply_to:
            with suppress(Unsendable):  # the fault may lie with what it replies to
                return await self.chat.post(message)
            message = replace(message, reply_to=None)
        try:
            return await self.chat.post(message)
        except Unsendable as refusal:
            log.error("%s refused a message (%s); sending a bare one", self.chat.name, refusal)
        title = label(message.card.text, 80).encode("ascii", "replace").decode()
        bare = Card((Section(title), Section(say("pages.unsendable"))))
        return await self.chat.post(replace(message, card=bare))

    async def _look_for(self, row: Row) -> None:
        rows = self._outbox.batch(row)
        found = await self.chat.find(self._outgoing(rows), row.sent_at or 0)
        if not isinstance(found, str):
            await self.chat.probe()  # the one repeat is not to be spent on a chat that is down
        if self._outbox.batch(row)[0].state != "sending":  # a press has shown where it is
            return
        if isinstance(found, str):
            self._outbox.found(rows, found)
            self._arrived(rows)
        elif found is Lookup.ABSENT or not row.repeat:
            self._outbox.requeue(rows, repeat=True)
        else:
            self._give_up(rows, self._doubts.add if row.must_arrive else self._outbox.unconfirmed)

    async def _own_up(self, row: Row) -> None:
        await self.chat.probe()
        async with self.posting:
            rows, now = self._outbox.batch(row), self._engine.clock.now()
            if rows[0].state != "doubted":
                return
            if ref := await self._doubts.tell(rows):
                await until_stored(lambda: self._outbox.join(rows, ref, row.batch or 0, now))
                self._arrived(rows)

    def _give_up(self, rows: Sequence[Row], mark: Callable[[Sequence[Row]], None]) -> None:
        log.error("%s: a message may not have arrived, and is not posted again", self.chat.name)
        store, now = self._engine.store, self._engine.clock.now()
        with store.db.transaction():
            mark(rows)
            for row in rows:
                store.journal.add(now, row.handle, "unconfirmed", {"channel": row.channel})

    async def _edit(self, rows: Sequence[Row]) -> None:
        batch, lately = rows[0].batch, time.monotonic() - QUICK_EDITS
        if sum(at > lately and edited == batch for at, edited in self._edits) >= QUICK_EDITS:
            await self._rest(GATHER)
            return
        message = self._outgoing(rows)
        try:
            await self.chat.edit(rows[0].ref or "", message.card, message.rings)
        except Unsendable as refusal:  # deleted by someone, say
            log.warning("%s refused an edit (%s)", self.chat.name, refusal)
            self._outbox.uneditable(rows)
        else:
            self._outbox.shown(rows)
            self._all_is_well()
            self._edits.append((time.monotonic(), batch))


def _unless_a_part_is_missing(queued: Sequence[Row], missing: Sequence[Row]) -> list[Row]:
    """No Approve button may stand under a plan of which the chat lacks a part."""
    held = {row.subject.rpartition(":")[0] for row in missing if _is_a_part(row)}
    return [row for row in queued if held.isdisjoint((row.subject, row.subject.rpartition(":")[0]))]


def _is_a_part(row: Row) -> bool:
    return row.kind == "reply" and row.priority == Priority.URGENT


def _together(queued: Sequence[Row]) -> list[Row]:
    """The first waiting message, and the pages that go with it."""
    first = queued[0]
    # A long page's parts stand just before it, and it must not overtake them.
    ahead = takewhile(lambda row: not _is_a_part(row), queued)
    pages = [row for row in ahead if row.kind == first.kind and row.repeat == first.repeat]
    if first.kind not in _FOLDED:
        return [first]
    if len(pages) < BURST:
        pages = [
            row for row in pages if row is first or (first.shared and row.shared == first.shared)
        ]
    rows = [first]
    for row in pages[1:]:
        if not folding.fits([*rows, row]):
            break
        rows.append(row)
    return sorted(rows, key=lambda row: row.id)
