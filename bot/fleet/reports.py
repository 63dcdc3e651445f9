"""Logs each step of a node's threads, and sends the log until the gateway has confirmed it."""

import asyncio
import secrets
import time
from dataclasses import replace

from ...adapters.fleet.connection import Connection, NobodyListens
from ...adapters.fleet.keys import Signer
from ...adapters.fleet.messages import LARGEST, Consent, Head, LoggedEffect, Position, Update
from ...adapters.fleet.sharing import Sharing
from ...supervisor.model.pages import WAITS_ON_A_PERSON, Page
from ...supervisor.model.step import Edit, Effect, Note, Post, Receipt, Remind, Step
from ...supervisor.model.watch import Remote
from ..engine.engine import Engine, Listener

RECENT = 86400  # an older page is no news to a gateway that has just begun to listen
NO_STREAM_PAUSE = 0.5


class Reports(Listener):
    def __init__(self, engine: Engine, node_id: str, signer: Signer, seat: str) -> None:
        self._engine, self._node_id, self._signer, self._seat = engine, node_id, signer, seat
        self._db, self._log = engine.store.db, engine.store.uplink
        self._consents: frozenset[Consent] = frozenset()
        self._sent, self._round = 0, ""  # a new round gets past the broker's check for duplicates
        self._reported: set[str] = set()  # the handles that were last reported as watched
        self._wake = asyncio.Event()

    @property
    def logged(self) -> Position:
        return Position(epoch=self._log.epoch, number=self._log.last)

    def share(self, consents: frozenset[Consent], applied: Position | None) -> None:
        """Sets what may be shared. `applied` is how far the gateway has got in the log."""
        changed, self._consents, log = consents != self._consents, consents, self._log
        with self._db.transaction():
            if Consent.WATCH not in consents:
                if log.epoch:
                    log.restart(0)
            elif applied and not self._is_in_log(applied):
                log.restart(max(applied.epoch + 1, log.epoch + 1, int(time.time() * 1000)))
                self._report_all()
                self.send_again()
            elif log.epoch:
                if applied and applied.epoch == log.epoch:
                    log.confirm(applied.number)
                if changed:
                    self._report_all()

    def _is_in_log(self, applied: Position) -> bool:
        """False at first, and after either side's state was lost or restored from a backup."""
        log = self._log
        if applied.epoch == log.epoch:
            within = log.epoch > 0 and log.confirmed <= applied.number <= log.last
            return within and log.mark(applied.number) == applied.mark
        return applied.epoch < log.epoch and log.confirmed == 0

    def send_again(self) -> None:
        self._sent, self._round = self._log.confirmed, secrets.token_hex(4)
        self._wake.set()

    # ---- writing ----

    def _report_all(self) -> None:
        """Repeating a page is safe here, since the gateway posts each only once."""
        engine = self._engine
        watches = [watch for watch in engine.watches.values() if watch.watched and not watch.remote]
        self._add(Update(at=engine.clock.now(), roll=tuple(w.thread_id for w in watches)))
        for watch in watches:
            step = engine.peek(watch)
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
        self._add(Update(at=step.now, watch=replace(step.watch, remote=terms), effects=effects))

    def _add(self, update: Update) -> None:
        self._log.add(Sharing(self._consents).update(update).dump())
        self._db.on_commit(self._wake.set)

    # ---- sending ----

    async def send(self, connection: Connection) -> None:
        self.send_again()
        while True:
            self._wake.clear()
            epoch, round_ = self._log.epoch, self._round
            entries = self._log.after(self._sent)
            for number, body in entries:
                entry = self._head(number) + b"\n" + self._fitted(body)
                signed = self._signer.sign("update", entry)
                try:
                    await connection.store(self._node_id, signed, f"{epoch}.{number}.{round_}")
                except NobodyListens:  # the stream is full, or is yet to be made
                    await asyncio.sleep(NO_STREAM_PAUSE)
                    break
                if (epoch, round_) != (self._log.epoch, self._round):
                    break
                self._sent = number
            if not entries:
                await self._wake.wait()

    def _head(self, number: int) -> bytes:
        mark, follows = self._log.mark(number), self._log.mark(number - 1)
        epoch, seat = self._log.epoch, self._seat
        return Head(epoch=epoch, number=number, mark=mark, follows=follows, seat=seat).dump()

    def _fitted(self, body: str) -> bytes:
        """Cuts an entry to the size limit, and to the consents, which may have shrunk since."""
        update = Update.model_validate_json(body)
        for consents in (self._consents, self._consents - {Consent.EXCERPTS}):
            if len(fitted := Sharing(consents).update(update).dump()) <= LARGEST:
                return fitted
        return b"{}"  # which the gateway reports as malformed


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
