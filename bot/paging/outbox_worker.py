"""Sends what one chat's outbox holds. No other module posts or edits a chat's messages.

Urgent pages go first, and those that came during one call share the next message. `Status`
describes what happens to a message when a call has no clear result.
"""

import asyncio
import logging
import secrets
import sqlite3
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile

from ...adapters.chats import Chat, Lookup, MaybeSent, NotSent, Unsendable, no_reply
from ...adapters.messages import Card, Outgoing, Section
from ...adapters.problems import Problem
from ...adapters.store.outbox import Entry, Job, Kind, Priority, Row, Rows, Status
from ...adapters.store.state import Store
from ...adapters.waiting import Backoff, at_most
from ...templates.untrusted import label
from ...templates.words import say
from ..engine.clock import Clock
from ..engine.full_disk import until_stored
from . import folding
from .pacing import Budget, Pace
from .storms import Storms

log = logging.getLogger(__name__)

SETTLE = 0.5  # a chat may take a moment to show what it has accepted
FIRST_PAUSE = 15  # before a notice, to let the trouble pass
LONGEST_PAUSE = 3600  # between notices, since a chat that keeps failing may still post each one
MOST_NAMED = 100  # threads in one notice
NOTICE_POLL = 1
_PAGES = (Kind.PAGE, Kind.REMINDER, Kind.DIGEST)


class OutboxWorker:
    def __init__(
        self,
        chat: Chat,
        store: Store,
        clock: Clock,
        holds_lease: Callable[[], bool],
        paged: Callable[[Rows], Collection[str]],
        digest_card: Callable[[Row], Card] = lambda row: row.card,
        budget: Budget | None = None,
    ) -> None:
        """`paged` names the people whom some rows are for."""
        self.chat, self._paged, self._digest_card = chat, paged, digest_card
        self.problem: Problem | None = None
        self.idle = asyncio.Event()
        self.posting = asyncio.Lock()  # held from before a post until its result is stored
        self.on_arrival: list[Callable[[Rows], None]] = []
        self._store, self._outbox = store, store.outbox
        self._clock, self._holds_lease = clock, holds_lease
        self._wake = asyncio.Event()
        self._backoff = Backoff(longest=5)
        self._notice_waits, self._refused_pin = False, ""
        self._notice_pause, self._paused_at = FIRST_PAUSE, clock.now()
        self._pace = Pace(chat, budget or Budget())
        self._storms = Storms(chat, store, clock)
        self._resting = False  # with nothing to send
        self._marked: int | None = None  # the row that is marked as being sent, but not yet tried
        self._behind = False  # the rate limit has held back some of what is queued

    def wake(self) -> None:
        self.idle.clear()
        self._wake.set()

    def expect(self, entry: Entry) -> None:
        """Call this in the transaction that puts a page.

        If the page will go at once, it is marked as being sent in there, which saves a synced
        commit. A crash before the call then counts as one during it.
        """
        free = self._resting and self.idle.is_set() and not self.posting.locked()
        may_join = entry.shared or self._storms.under_way
        if not free or may_join or self._marked is not None:
            return
        if (row := self._outbox.find(entry.channel, entry.subject)) and row.state is Status.QUEUED:
            self._outbox.sending([row], self._clock.now())
            self._marked = row.id
            self._store.db.on_rollback(lambda: setattr(self, "_marked", None))

    def _unmark(self) -> None:
        if rows := self._marked and self._outbox.batch(self._marked):
            self._outbox.requeue([row for row in rows if row.state is Status.SENDING])
        self._marked = None

    async def run(self) -> None:
        try:
            await self._send_for_ever()
        finally:
            self._resting = False
            with suppress(sqlite3.Error):
                self._unmark()

    async def _send_for_ever(self) -> None:
        await until_stored(self._queue_old_notice)
        while True:
            self._wake.clear()
            try:
                busy = await self.send_next()
            except NotSent as refusal:
                self._report(refusal.problem)
                if refusal.retry_after is None:
                    await self._rest(self._backoff.next())
                else:
                    self._behind = True
                    await asyncio.sleep(refusal.retry_after)
            except MaybeSent as error:
                self._report(no_reply(error))
                await asyncio.sleep(SETTLE)
                await self._rest(self._backoff.next() - SETTLE)
            except Exception:
                log.exception("%s: sending failed; trying again", self.chat.name)
                await asyncio.sleep(self._backoff.next())
            else:
                if not busy:
                    self._clear_problem()
                    self.idle.set()
                    self._resting = True
                    await self._rest(NOTICE_POLL if self._notice_waits else None)
                    self._resting = False

    async def _rest(self, seconds: float | None) -> None:
        """A new page ends the pause, so that an edit that keeps failing cannot delay it."""
        async with at_most(seconds):
            await self._wake.wait()

    def _report(self, problem: Problem) -> None:
        if problem != self.problem and problem.name != "rate_limited":
            log.warning("%s: %s", self.chat.name, problem.explanation)
        self.problem = problem

    def _clear_problem(self) -> None:
        self.problem = None
        self._backoff.reset()

    def _arrived(self, rows: Rows) -> None:
        for callback in self.on_arrival:
            callback(rows)

    async def send_next(self) -> bool:
        """Does the most urgent job. Returns False if there is none."""
        if await self._post_marked():
            return True
        if self.problem or self._behind:
            self._storms.trim(self._behind)
        jobs = self._outbox.jobs(self.chat.name)
        unclear, notices, queued, outdated = (
            [job for job in jobs if job.state == status]
            for status in (Status.SENDING, Status.NOTICE, Status.QUEUED, Status.SENT)
        )
        # No Approve button may stand under a plan of which the chat lacks a part.
        incomplete = {job.part_of for job in (*notices, *outdated)}
        queued = [job for job in queued if (job.part_of or job.subject) not in incomplete]
        self._notice_waits = bool(notices)
        self._behind &= bool(queued)
        if abs(self._clock.now() - self._paused_at) < self._notice_pause:
            notices = []
        if not (unclear or notices or queued or outdated) or not self._holds_lease():
            return False
        edits = [job for job in outdated if not self._pace.wait(job)]
        if unclear:
            await self._or_edit(self._look_for(unclear[0]), edits)
        elif self._storms.sum_up(queued, self._behind) or self._join_earlier(queued):
            pass
        elif due := list(dropwhile(self._pace.wait, queued)):
            await self._post(folding.next_message(due, self._outbox.row))
        elif notices:
            await self._or_edit(self._post_notice(notices[0]), edits)
        elif edits:
            await self._edit(edits[0].batch)
        else:
            self._behind |= bool(queued)
            await self._rest(min(map(self._pace.wait, (*queued, *outdated))))
        return True

    # ---- posting ----

    async def _post_marked(self) -> bool:
        """Posts the page that `expect` marked, or queues it if there is more to decide."""
        if self._marked is None:
            return False
        jobs = [job for job in self._outbox.jobs(self.chat.name, 2) if job.state != Status.SENT]
        alone = [(job.id, job.state) for job in jobs] == [(self._marked, Status.SENDING)]
        if not (alone and self._holds_lease()) or self._pace.wait(jobs[0]):
            self._unmark()
            return False
        await self._post([self._outbox.row(jobs[0])])
        return True

    def _join_earlier(self, queued: Sequence[Job]) -> bool:
        if not (sharing := [job for job in queued if job.shared and job.kind == Kind.PAGE]):
            return False
        with self._store.db.transaction():
            joined = [row for job in sharing if (row := self._storms.join_earlier(job))]
        self._arrived(joined)
        return bool(joined)

    def _outgoing(self, rows: Rows) -> Outgoing:
        if rows[0].kind is Kind.DIGEST:
            rows = [replace(rows[0], card=self._digest_card(rows[0]))]
        first, card, reply_to = rows[0], folding.message_card(rows), rows[0].reply_to
        if first.kind is Kind.REMINDER:
            pages = {self._ref_of(row.page) for row in rows}
            reply_to = pages.pop() if len(pages) == 1 else None
        elif first.kind is Kind.PAGE and all(row.handle == first.handle for row in rows):
            reply_to = self._outbox.latest_ref(first.channel, first.handle)
        message = Outgoing(
            key=f"{self._store.installation}-{min(row.id for row in rows)}",
            card=card,
            reply_to=reply_to,
            silent=card.closed or all(row.silent for row in rows),
            is_page=first.kind in _PAGES,
            repeat=first.repeat,
        )
        return self._with_mentions(message, rows)

    def _with_mentions(self, message: Outgoing, rows: Rows) -> Outgoing:
        people = self._paged(rows) if message.rings else ()
        return replace(message, mentions=tuple(sorted(people)))

    def _ref_of(self, page: str | None) -> str | None:
        return next((row.ref for row in self._outbox.of_page(page, self.chat.name)), None)

    async def _post(self, rows: Rows) -> None:
        message = self._outgoing(rows)
        async with self.posting:
            if [row.id for row in self._outbox.batch(rows[0].id)] != [self._marked]:
                self._outbox.sending(rows, self._clock.now())
            self._marked = None
            try:
                ref = await self._post_one_of(_with_fallbacks(message, self.chat.sends_files))
            except NotSent:
                await until_stored(lambda: self._outbox.requeue(rows))
                raise
            if ref is None:
                await until_stored(lambda: self._stop_posting(rows, self._outbox.unconfirmed))
                return
            await until_stored(lambda: self._outbox.sent(rows, ref))
        self._clear_problem()
        self._arrived(rows)
        await self._pin(rows[0], ref)

    async def _pin(self, row: Row, ref: str) -> None:
        """Pins the overview once, so that a person may unpin it. A restart retries a refusal."""
        db, key = self._store.db, f"pinned:{self.chat.name}"
        if row.kind is not Kind.OVERVIEW or ref in (self._refused_pin, db.get(key)):
            return
        try:
            await self.chat.pin(ref)
            db.set(key, ref)
        except (NotSent, MaybeSent, Unsendable) as refusal:
            problem = refusal.problem if isinstance(refusal, NotSent) else no_reply(refusal)
            if problem.name not in ("unreachable", "rate_limited"):
                log.warning("%s: %s", self.chat.name, say("overview.not_pinned"))
                self._refused_pin = ref

    async def _post_one_of(self, versions: Iterable[Outgoing]) -> str | None:
        """Posts the first version that the chat accepts. Returns None if it refuses them all."""
        for message in versions:
            try:
                ref = await self.chat.post(message)
            except Unsendable as refusal:
                if not message.reply_to:  # else the fault may lie with what it replies to
                    log.error("%s refused a message (%s)", self.chat.name, refusal)
            except NotSent as refusal:  # the bot may lack only the right to send files
                if not message.card.file or refusal.retry_after is not None:
                    raise
                log.warning("%s took no file: %s", self.chat.name, refusal.problem.explanation)
            else:
                self._pace.note_post()
                return ref
        return None

    # ---- after a call with no clear result ----

    async def _look_for(self, job: Job) -> None:
        row, *_ = rows = self._outbox.batch(job.batch)
        found = await self.chat.find(self._outgoing(rows), row.sent_at or 0)
        if not isinstance(found, str):
            await self.chat.probe()  # the one repeat is not to be spent on a chat that is down
        if self._outbox.batch(row.batch)[0].state is not Status.SENDING:  # adopted meanwhile
            return
        if isinstance(found, str):
            self._outbox.found(rows, found)
            self._arrived(rows)
        elif found is Lookup.ABSENT or not row.repeat:
            self._outbox.requeue(rows, repeat=True)
        elif row.must_arrive:
            if all(r.state is not Status.NOTICE for r in self._outbox.waiting(self.chat.name)):
                self._paused_at = self._clock.now()
            self._stop_posting(rows, self._outbox.turn_into_notice)
        else:
            self._stop_posting(rows, self._outbox.unconfirmed)

    def _stop_posting(self, rows: Rows, mark: Callable[[Rows], None]) -> None:
        log.error("%s: a message may not have arrived, and is not posted again", self.chat.name)
        now = self._clock.now()
        with self._store.db.transaction():
            mark(rows)
            for row in rows:
                self._store.journal.add(now, row.handle, "unconfirmed", {"channel": row.channel})

    async def _post_notice(self, job: Job) -> None:
        """Every try that may have been posted makes the pause before the next one longer."""
        await self.chat.probe()
        async with self.posting:
            rows, now = self._outbox.batch(job.batch), self._clock.now()
            if rows[0].state is not Status.NOTICE:  # adopted meanwhile
                return
            card = self._notice_card([*dict.fromkeys(r.handle for r in rows if r.handle)])
            silent = all(r.silent or r.card.closed for r in rows)
            notice = Outgoing(f"notice-{secrets.token_hex(8)}", card, silent=silent, is_page=True)
            before = self._notice_pause, self._paused_at
            self._notice_pause, self._paused_at = min(4 * self._notice_pause, LONGEST_PAUSE), now
            try:
                ref = await self._post_one_of([self._with_mentions(notice, rows)])
            except NotSent:
                self._notice_pause, self._paused_at = before
                raise
            if ref:
                self._notice_pause, self._paused_at = FIRST_PAUSE, 0
                await until_stored(lambda: self._outbox.join(rows, ref, job.batch, now))
                self._arrived(rows)

    def _notice_card(self, handles: Sequence[str]) -> Card:
        named, prefix = handles[:MOST_NAMED], self.chat.command_prefix
        return Card((Section(say("delivery.notice", handles=named, prefix=prefix)),))

    def _queue_old_notice(self) -> None:
        """An older release stored only the handles of the threads that a notice was owed for."""
        db, key = self._store.db, f"doubts:{self.chat.name}"
        if handles := db.get(key):
            with db.transaction():
                card = self._notice_card(handles)
                self._outbox.put(Entry(self.chat.name, key, Kind.REPLY, Priority.PAGE, card))
                db.forget(key)

    def adopt(self, ref: str, keys: Sequence[str], seen_at: float) -> None:
        """Someone has answered a message that we have no record of. If its buttons are ours, it is
        an unclear try that did arrive. Call this while holding `posting`.
        """
        commands = map(self._store.buttons.command, keys)
        pages = dict.fromkeys(command.page for command in commands if command and command.page)
        rows = [row for page in pages if (row := self._unclear_try(page))]
        if rows and not self._outbox.at_ref(self.chat.name, ref):
            with self._store.db.transaction():
                if (row := rows[0]).state in (Status.SENDING, Status.NOTICE):
                    # This try may hold fewer pages than the latest; the edit adds the others.
                    self._outbox.join(self._outbox.batch(row.batch), ref, row.batch, seen_at)
                else:
                    self._outbox.also_at(rows, ref, seen_at)
        self.wake()

    def _unclear_try(self, page: str) -> Row | None:
        rows = self._outbox.of_page(page, self.chat.name)
        return next((row for row in rows if row.repeat or row.state is Status.SENDING), None)

    # ---- editing ----

    async def _or_edit(self, job: Awaitable[None], edits: Sequence[Job]) -> None:
        """A chat that fails every post may still let an answered page lose its buttons."""
        try:
            await job
        except (NotSent, MaybeSent) as failure:
            if edits and not getattr(failure, "retry_after", None):
                with suppress(NotSent, MaybeSent):
                    await self._edit(edits[0].batch)
            raise

    async def _edit(self, batch: int | None) -> None:
        message = self._outgoing(rows := self._outbox.batch(batch))
        is_digest = rows[0].kind is Kind.DIGEST
        try:
            await self.chat.edit(rows[0].ref or "", message.card, message.mentions)
        except Unsendable as refusal:  # deleted by someone, say
            log.warning("%s refused an edit (%s)", self.chat.name, refusal)
            with self._store.db.transaction():
                self._outbox.uneditable(rows)
                if is_digest and rows[0].shown:
                    self._storms.digest_lost(rows[0])
        except NotSent as refusal:
            if refusal.retry_after is None:
                raise
            self._report(refusal.problem)
            self._pace.hold_edits(refusal.retry_after)  # posts may have a limit of their own
        else:
            self._outbox.edited(rows)
            self._clear_problem()
            self._pace.note_edit(batch, is_digest)
            await self._pin(rows[0], rows[0].ref or "")


def _with_fallbacks(message: Outgoing, sends_files: bool) -> Iterator[Outgoing]:
    """Yields the message, then the same with no file, as no reply, and as its first words."""
    if message.card.file:
        if sends_files:
            yield message
        message = replace(message, card=folding.with_file_quoted(message.card))
    if message.reply_to:
        yield message
    yield (message := replace(message, reply_to=None))
    title = label(message.card.text, 80).encode("ascii", "replace").decode()
    yield replace(message, card=Card((Section(title), Section(say("pages.unsendable")))))
