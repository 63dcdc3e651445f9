"""The gateway's copies of its nodes' watches.

The rules run on the node, which logs each step. The gateway applies that log to its copies, and
turns the steps' effects into pages.
"""

import asyncio
import json
import logging
import sqlite3
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from dataclasses import replace

from ...adapters.fleet.connection import Received
from ...adapters.fleet.messages import Consent, Head, LoggedEffect, Position, Update, shifted
from ...adapters.fleet.sharing import Sharing
from ...adapters.problems import Problem
from ...supervisor.model.enums import CONTROLS, Capability
from ...supervisor.model.pages import Outcome, Page, Resolution
from ...supervisor.model.step import Edit, Effect, Post, Receipt, Remind
from ...supervisor.model.watch import Binding, Watch
from ...templates.untrusted import label
from ...templates.words import say
from ..engine import views
from ..engine.engine import Engine, LinkState
from ..paging.cards import page_card
from ..paging.quoting import LOCAL_VIEWER
from .pairing import Node, Pairing

log = logging.getLogger(__name__)

MOST_THREADS = 5000
MOST_BYTES = 32_000_000  # of the latest reports of one node's watched threads
LONGEST_ID = 256
LONGEST_PAGE_ID = 64
BATCH_SECONDS = 0.01  # for one transaction; between two, pages and commands get their turn


class TooMuch(Exception):
    """A node has reported more threads or bytes than the gateway keeps for one."""


def own_page_id(node: Node, page_id: str) -> str:
    return page_id.removeprefix(f"{node.id}.")


def _prefixed(node: Node, page: Page) -> Page:
    """Puts the node's id before the page's, so that no node can reach another's messages."""
    if len(page.id) > LONGEST_PAGE_ID:
        raise ValueError("a page's id is too long")
    shared = page.cause.shared and f"{node.id}.{page.cause.shared}"
    return replace(page, id=f"{node.id}.{page.id}", cause=replace(page.cause, shared=shared))


class Mirrors:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._by_host = defaultdict[str, dict[str, Watch]](dict)  # by host, then by handle
        self._sizes = defaultdict[str, dict[str, int]](dict)  # by host, then by thread id
        for watch in engine.watches.values():
            if watch.remote:
                self._by_host[watch.host][watch.handle] = watch

    def of(self, node: Node) -> list[Watch]:
        return [watch for watch in self._by_host[node.host_id].values() if watch.watched]

    def update_link(self, node: Node) -> None:
        lacking = frozenset() if Consent.WRITES in node.consents else CONTROLS
        state = LinkState(frozenset(Capability) - lacking, attached=node.connected)
        self._engine.link_states[node.host_id] = state
        for watch in self._by_host[node.host_id].values():
            _note_silence(watch, node)

    def apply(self, node: Node, update: Update, size: int) -> None:
        """Call this in a transaction. Any exception means that the update is not acceptable."""
        if update.roll is not None:
            self.unwatch(node, keep=set(update.roll))
            node.problem = None  # the node goes on to report every thread anew
            return
        update = Sharing(node.consents).update(update)
        if node.record.skew:
            update = shifted(update, -node.record.skew)
        fresh = update.watch
        if not (fresh and fresh.remote and 0 < len(fresh.thread_id) <= LONGEST_ID):
            raise ValueError("no thread")
        engine, watch = self._engine, self._find_or_make(node, fresh)
        fresh.pages = {key: _prefixed(node, page) for key, page in fresh.pages.items()}
        effects = [_effect(node, logged) for logged in update.effects]
        mentioned = {effect.page.id for effect in effects if isinstance(effect, Post | Edit)}
        effects += _closing_edits(watch, but=mentioned | {page.id for page in fresh.pages.values()})
        at = min(update.at, engine.clock.now())
        self._count_size(node, fresh, size)
        changed = [page for key, page in fresh.pages.items() if page != watch.pages.get(key)]
        posts = sum(isinstance(effect, Post | Remind | Receipt) for effect in effects)
        newest = engine.store.db.last_id("outbox") if posts else 0
        engine.mirror(watch, fresh, effects, at)
        is_news = posts and engine.store.db.last_id("outbox") > newest
        if is_news and not all(node.posts.spend() for _ in range(posts)):
            engine.store.outbox.defer(after=newest)  # a flood waits for the other hosts' pages
        for effect in effects:
            if isinstance(effect, Receipt):
                envelope = views.envelope(watch, effect.write)
                engine.store.watches.keep_receipt(watch, effect.write.key, envelope)
        self._try_rendering(watch, changed, update, at)
        _note_silence(watch, node)

    def _count_size(self, node: Node, fresh: Watch, size: int) -> None:
        sizes = self._sizes[node.host_id]
        before = sizes.get(fresh.thread_id, 0)
        if not fresh.watched:
            sizes.pop(fresh.thread_id, None)
        elif size > before and sum(sizes.values()) + size - before > MOST_BYTES:
            raise TooMuch
        else:
            sizes[fresh.thread_id] = size

    def _find_or_make(self, node: Node, fresh: Watch) -> Watch:
        engine, task = self._engine, fresh.task
        by_thread = engine.find(node.host_id, fresh.thread_id)
        watch = engine.tasks.get(task.key) if task else by_thread
        ours = watch is None or (watch.host, bool(watch.task)) == (node.host_id, bool(task))
        if not ours or (by_thread and by_thread is not watch):
            raise ValueError("it names another thread's task")
        if watch:
            self._sizes[node.host_id].pop(task.key if task else "", None)
            return watch
        known = self._by_host[node.host_id]
        if len(known) >= MOST_THREADS and len(self.of(node)) >= MOST_THREADS:
            raise TooMuch
        if task:
            made = engine.create_task(node.host_id, "", task)
        else:
            made = engine.create(node.host_id, fresh.source, fresh.thread_id, "")
        known[made.handle] = made
        self._engine.store.db.on_rollback(known.popitem)
        return made

    def drop(self, watch: Watch) -> None:
        self._engine.store.db.on_commit(lambda: self._by_host[watch.host].pop(watch.handle, None))

    def _try_rendering(self, watch: Watch, pages: list[Page], update: Update, at: float) -> None:
        """Fails now on what would fail later, in a summary or a log that other hosts share."""
        say("queue.line" if watch.task else "summary.line", watch=watch, after=None)
        for page in pages:
            page_card(watch, page, LOCAL_VIEWER, None)
            say("summary.waiting_line", watch=watch, cause=page.cause, waited=at - page.cause.since)
        tally = watch.tally
        if not all(0 <= n < 1e15 for n in (tally.waited, tally.tokens, tally.waiting_since or 0)):
            raise ValueError("a count is out of range")
        for note in (logged.note for logged in update.effects if logged.note):
            if note.facts.keys() & {"at", "handle", "event"}:
                raise ValueError("a note overwrites its entry's own fields")
            json.dumps(note.facts, allow_nan=False)
            say(f"journal.{note.event}", e=note.facts)

    def unwatch(self, node: Node, keep: Collection[str] = ()) -> None:
        now = self._engine.clock.now()
        with self._engine.store.db.transaction():
            for watch in self.of(node):
                if watch.thread_id not in keep:
                    self._sizes[node.host_id].pop(watch.thread_id, None)
                    gone = replace(watch, binding=Binding.OUTSIDE, pages={}, requests={})
                    self._engine.mirror(watch, gone, _closing_edits(watch), now)


def _note_silence(watch: Watch, node: Node) -> None:
    if watch.remote and watch.remote.silent == node.connected:
        watch.remote = replace(watch.remote, silent=not node.connected)


def _effect(node: Node, logged: LoggedEffect) -> Effect:
    if logged.kind == "note" and logged.note:
        return logged.note
    if logged.kind == "receipt" and logged.write:
        return Receipt(replace(logged.write, id=f"{node.id}.{logged.write.id}"))
    if logged.page is None:
        raise ValueError(f"an empty {logged.kind}")
    return {"post": Post, "edit": Edit, "remind": Remind}[logged.kind](_prefixed(node, logged.page))


def _closing_edits(watch: Watch, but: Collection[str] = ()) -> list[Effect]:
    return [
        Edit(replace(page, outcome=Outcome(Resolution.UNWATCHED)))
        for page in watch.pages.values()
        if page.id not in but and not page.outcome
    ]


class LogReceiver:
    """Applies each node's log in order and once, whatever the broker repeats or loses."""

    def __init__(
        self,
        engine: Engine,
        pairing: Pairing,
        mirrors: Mirrors,
        on_gap: Callable[[Node], None],
        on_skipped: Callable[[Node], None],
    ) -> None:
        self._db, self._pairing, self._mirrors = engine.store.db, pairing, mirrors
        self._on_gap, self._on_skipped = on_gap, on_skipped
        self.arrived: dict[str, deque[Received]] = {}  # by node
        self._wake, self._progress = asyncio.Event(), asyncio.Event()

    def receive(self, node_id: str, received: Received) -> None:
        self.arrived.setdefault(node_id, deque()).append(received)
        self._wake.set()

    async def reached(self, node: Node, position: Position) -> None:
        while (node.record.epoch, node.record.applied) < (position.epoch, position.number):
            await self._progress.wait()

    async def run(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            while self.arrived:
                batch = self._apply_some()
                self._progress.set()
                self._progress = asyncio.Event()
                for _, received in batch:
                    await received.acknowledge()
                await asyncio.sleep(0)

    def _next(self) -> tuple[str, Received]:
        """The nodes take turns, so one with a backlog holds up no other."""
        node_id = next(iter(self.arrived))
        waiting = self.arrived.pop(node_id)
        received = waiting.popleft()
        if waiting:
            self.arrived[node_id] = waiting
        return node_id, received

    def _apply_some(self) -> list[tuple[str, Received]]:
        """If an entry fails, the whole batch is rolled back, and applied again without it."""
        batch, until = list[tuple[str, Received]](), time.monotonic() + BATCH_SECONDS
        try:
            with self._db.transaction():
                while self.arrived and not (batch and time.monotonic() > until):
                    batch.append(self._next())
                    self._apply(*batch[-1])
        except sqlite3.OperationalError:
            raise  # the fault is ours, such as a full disk, and the broker keeps the entries
        except Exception as error:
            with self._db.transaction():
                for entry in batch:
                    self._apply(*entry, fault=error if entry is batch[-1] else None)
        return batch

    def _apply(self, node_id: str, received: Received, fault: Exception | None = None) -> None:
        node = self._pairing.get(node_id)
        if node is None or Consent.WATCH not in node.consents:
            return
        line, _, body = node.signer.verify("update", received.data).partition(b"\n")
        try:
            head = Head.model_validate_json(line)
        except ValueError:
            return  # the node did not sign it; if its key is wrong, its hellos are logged
        record = node.record
        expected = record.applied + 1 if head.epoch == record.epoch else 1
        if head.seat != record.seat or head.epoch < record.epoch or head.number < expected:
            return
        if head.number > expected or (expected > 1 and head.follows != record.mark):
            if node.resend_asked_at != node.applied:
                node.resend_asked_at = node.applied
                self._db.on_commit(lambda: self._on_gap(node))
            return
        before = {"epoch": record.epoch, "applied": record.applied, "mark": record.mark}
        self._db.on_rollback(lambda: vars(record).update(before))
        record.epoch, record.applied, record.mark = head.epoch, head.number, head.mark
        if fault is None:
            self._mirrors.apply(node, Update.from_node(body), len(body))
        else:
            problem = Problem("node_malformed", label(type(fault).__name__))
            if isinstance(fault, TooMuch):
                problem = Problem("node_too_much")
            if problem != node.problem:
                log.warning("%s: %s", node.host_id, problem.explanation)
            node.problem = problem
            self._on_skipped(node)
        self._pairing.roster.save(record)
