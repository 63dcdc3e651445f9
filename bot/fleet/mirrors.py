"""The gateway's copies of its nodes' watches.

The rules run on the node, which logs each step. The gateway applies that log to its copies, and
turns the steps' effects into pages.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from ...adapters.fleet.messages import Consent, LoggedEffect, Update, shifted
from ...adapters.fleet.sharing import Sharing
from ...supervisor.model.enums import CONTROLS, Capability
from ...supervisor.model.pages import Outcome, Page, Resolution
from ...supervisor.model.step import Edit, Effect, Event, Post, Receipt, Remind
from ...supervisor.model.watch import Binding, Watch
from ...templates.words import say
from ..engine import views
from ..engine.engine import Engine, LinkState
from ..paging.cards import page_card
from ..paging.quoting import LOCAL_VIEWER
from .pairing import Node

log = logging.getLogger(__name__)

MOST_THREADS = 5000
MOST_BYTES = 32_000_000  # of the latest reports of one node's watched threads
LONGEST_ID = 256
LONGEST_PAGE_ID = 64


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
        for watch in engine.watches.current():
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
        effects: list[Effect] = []
        for logged in update.effects:
            # A note of an earlier step keeps its time. Only a promotion's is more than a log line.
            if (note := logged.note) and logged.at and note.event != Event.PROMOTED:
                at = min(logged.at, engine.clock.now())
                engine.store.journal.add(at, watch.handle, note.event, note.facts)
            else:
                effects.append(_effect(node, logged))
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
