"""Logs each step of a node's threads, and sends the log until the gateway has confirmed it.

The log is short, and its entries never change. While it is full or the gateway is out of reach,
steps go to the backlog instead, where each thread's are merged into one report.
"""

import asyncio
import secrets
import time
from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from itertools import chain

from ...adapters.fleet.connection import Connection, NobodyListens
from ...adapters.fleet.keys import Signer
from ...adapters.fleet.messages import (
    LARGEST,
    MOST_UNCONFIRMED,
    Consent,
    Head,
    LoggedEffect,
    Position,
    Update,
)
from ...adapters.fleet.sharing import Sharing
from ...adapters.store.fleet import mark_of
from ...supervisor.model.pages import WAITS_ON_A_PERSON, Page
from ...supervisor.model.step import Edit, Effect, Note, Post, Receipt, Remind, Step
from ...supervisor.model.watch import Remote, Watch
from ..engine.engine import Engine, Listener
from .merging import merged

RECENT = 86400  # an older page is no news to a gateway that has just begun to listen
NO_STREAM_PAUSE = 0.5


class Rank(IntEnum):
    """The order in which reports leave the backlog."""

    ROLL = 0
    WAITS_ON_A_PERSON = 1
    PAGES = 2
    OTHER = 3


class Reports(Listener):
    def __init__(self, engine: Engine, node_id: str, signer: Signer, seat: str) -> None:
        self._engine, self._node_id, self._signer, self._seat = engine, node_id, signer, seat
        self._db, self._log = engine.store.db, engine.store.uplink
        self._backlog = engine.store.backlog
        self._consents: frozenset[Consent] = frozenset()
        self._sent, self._round = 0, ""  # a new round gets past the broker's check for duplicates
        self._shared_up_to = 0  # the last entry that was logged under other consents
        self._last_asking = 0  # the last entry that posts a request
        self._reported: set[str] = set()  # the handles that were last reported as watched
        self._in_reach, self._wake = False, asyncio.Event()
        self.batch = 1  # the most entries in one message

    @property
    def logged(self) -> Position:
        return Position(epoch=self._log.epoch, number=self._log.last)

    @property
    def all_sent(self) -> bool:
        return self._backlog.is_empty() and self._sent >= self._log.last

    def set_in_reach(self, in_reach: bool) -> None:
        self._in_reach = in_reach
        self._wake.set()

    def share(self, consents: frozenset[Consent], applied: Position | None) -> None:
        """Sets what may be shared. `applied` is how far the gateway has got in the log."""
        changed, self._consents, log = consents != self._consents, consents, self._log
        with self._db.transaction():
            if Consent.WATCH not in consents:
                if log.epoch:
                    log.restart(0)
                    self._backlog.clear()
            elif (applied and not self._is_in_log(applied)) or log.length > MOST_UNCONFIRMED:
                self._start_afresh(applied or Position())
            elif log.epoch:
                if applied and applied.epoch == log.epoch:
                    log.confirm(applied.number)
                if changed:
                    self._shared_up_to = log.last
                    self._report_all()

    def _is_in_log(self, applied: Position) -> bool:
        """False at first, and after either side's state was lost or restored from a backup."""
        log = self._log
        if applied.epoch == log.epoch:
            within = log.epoch > 0 and log.confirmed <= applied.number <= log.last
            return within and log.mark(applied.number) == applied.mark
        return applied.epoch < log.epoch and log.confirmed == 0

    def _start_afresh(self, applied: Position) -> None:
        """What the old log has yet to deliver goes back to the backlog, ahead of what is there."""
        log, now, unsent = self._log, self._engine.clock.now(), dict[str, Update]()
        # A gateway that is ahead has this log's lines already, from before the node's restore.
        has_notes = (applied.epoch, applied.number) > (log.epoch, log.confirmed)
        for body in chain(log.bodies(), iter(self._backlog.take, None)):
            if (update := Update.model_validate_json(body)).watch:
                update.effects = tuple(e for e in update.effects if not (e.note and has_notes))
                thread = _thread(update.watch)
                unsent[thread] = merged(unsent.get(thread), update, now)
        log.restart(max(applied.epoch + 1, log.epoch + 1, int(time.time() * 1000)))
        self._shared_up_to = self._last_asking = 0
        for update in unsent.values():
            self._hold(update)
        self._report_all()
        self.send_again()

    def send_again(self) -> None:
        self._sent, self._round = self._log.confirmed, secrets.token_hex(4)
        self._wake.set()

    # ---- writing ----

    def _watched(self) -> Iterator[Watch]:
        return (each for each in self._engine.watches.values() if each.watched and not each.remote)

    def _roll(self) -> tuple[str, ...]:
        threads = self._engine.watches.at_hand()
        return tuple(each.thread_id for each in threads if each.watched and not each.node)

    def _report_all(self) -> None:
        """Repeating a page is safe here, since the gateway posts each only once."""
        self._hold_roll()
        for watch in self._watched():
            step = self._engine.peek(watch)
            for page in watch.pages.values():
                if _is_news(page, step.now):
                    step.effects.append(Post(page))
                if page.seen_at is not None:
                    step.effects.append(Edit(page))
            self.on_change(step)

    def on_change(self, step: Step) -> None:
        if Consent.WATCH not in self._consents or not self._log.epoch:
            return
        if step.watch.watched:
            self._reported.add(step.watch.handle)
        elif step.watch.handle in self._reported:
            self._reported.remove(step.watch.handle)
            self._db.on_rollback(lambda: self._reported.add(step.watch.handle))
        elif not (step.watch.task or any(isinstance(each, Receipt) for each in step.effects)):
            return
        rule, contract = step.moment.rule, step.moment.contract
        stage = contract and contract.stage(step.watch.work.stage)
        terms = Remote(
            dict(rule.allow), rule.expires, contract and (contract.name or ""), stage and stage.id
        )
        effects = tuple(filter(None, map(_logged, step.effects)))
        update = Update(at=step.now, watch=replace(step.watch, remote=terms), effects=effects)
        update = Sharing(self._consents).update(update)
        if self._has_room() and self._backlog.is_empty():
            self._add(update)
        else:
            self._hold(update)
        self._db.on_commit(self._wake.set)

    def on_forget(self, watch: Watch) -> None:
        """So the backlog has no more rows than the node has threads."""
        if self._backlog.drop(_thread(watch)):
            self._hold_roll()

    def _has_room(self) -> bool:
        return self._in_reach and self._log.length < MOST_UNCONFIRMED

    def _add(self, update: Update) -> None:
        self._log.add(update.dump())
        if _asks(update):
            self._last_asking = self._log.last

    def _hold(self, update: Update) -> None:
        assert update.watch
        held = self._backlog.get(thread := _thread(update.watch))
        earlier = Update.model_validate_json(held) if held else None
        update = merged(earlier, update, self._engine.clock.now())
        self._backlog.put(thread, _rank(update), update.dump())

    def _hold_roll(self) -> None:
        """It is filled in when it leaves the backlog."""
        self._backlog.put("", Rank.ROLL, Update(at=0).dump())
        self._db.on_commit(self._wake.set)

    def release(self) -> None:
        """Moves as much of the backlog into the log as that has room for."""
        if self._backlog.is_empty() or not self._has_room():
            return
        now = self._engine.clock.now()
        with self._db.transaction():
            while self._has_room() and (held := self._backlog.take()):
                if (update := Update.model_validate_json(held)).watch:
                    update = Sharing(self._consents).update(merged(None, update, now))
                else:
                    update = Update(at=now, roll=self._roll())
                self._add(update)

    # ---- sending ----

    async def send(self, connection: Connection) -> None:
        """What is logged while one message is on its way goes together in the next."""
        self.send_again()
        while True:
            self._wake.clear()
            self.release()
            epoch, round_ = self._log.epoch, self._round
            if not (entries := self._next_entries()):
                await self._wake.wait()
                continue
            first, last = self._sent + 1, self._sent + len(entries)
            signed = self._signer.sign("update", b"\n".join(entries))
            try:
                await connection.store(self._node_id, signed, f"{epoch}.{first}.{last}.{round_}")
            except NobodyListens:  # the stream is full, or is yet to be made
                await asyncio.sleep(NO_STREAM_PAUSE)
                continue
            if (epoch, round_) == (self._log.epoch, self._round):
                self._sent = last

    def _next_entries(self) -> list[bytes]:
        self._sent = max(self._sent, self._log.confirmed)
        entries, room = list[bytes](), LARGEST
        epoch, seat, follows = self._log.epoch, self._seat, self._log.mark(self._sent)
        for number, body in self._log.after(self._sent, self.batch):
            head = Head(epoch=epoch, number=number, mark=mark_of(body), follows=follows, seat=seat)
            head.asks = number == self._last_asking
            entry = head.dump() + b"\n" + self._fitted(number, body.encode())
            if (room := room - len(entry) - 1) < 0 and entries:
                break
            entries.append(entry)
            follows = head.mark
        return entries

    def _fitted(self, number: int, body: bytes) -> bytes:
        """Cuts an entry to the size limit, and to the consents, which may have shrunk since."""
        if number > self._shared_up_to and len(body) <= LARGEST:
            return body
        update = Update.model_validate_json(body)
        for consents in (self._consents, self._consents - {Consent.EXCERPTS}):
            if len(fitted := Sharing(consents).update(update).dump()) <= LARGEST:
                return fitted
        return b"{}"  # which the gateway reports as malformed


def _thread(watch: Watch) -> str:
    return watch.task.key if watch.task else watch.thread_id


def _asks(update: Update) -> bool:
    posted = (each.page for each in update.effects if each.page and each.kind == "post")
    return any(page.cause.kind in WAITS_ON_A_PERSON for page in posted)


def _rank(update: Update) -> Rank:
    if _asks(update):
        return Rank.WAITS_ON_A_PERSON
    return Rank.PAGES if any(each.page or each.write for each in update.effects) else Rank.OTHER


def _is_news(page: Page, now: float) -> bool:
    if page.outcome or page.posted_at is None:
        return False
    return page.cause.kind in WAITS_ON_A_PERSON or page.posted_at > now - RECENT


def _logged(effect: Effect) -> LoggedEffect | None:
    match effect:
        case Note():
            return LoggedEffect(kind="note", note=effect)
        case Post(page):
            return LoggedEffect(kind="post", page=page)
        case Edit(page):
            return LoggedEffect(kind="edit", page=page)
        case Remind(page):
            return LoggedEffect(kind="remind", page=page)
        case Receipt(write):
            return LoggedEffect(kind="receipt", write=write)
    return None
