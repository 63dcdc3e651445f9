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
from ...supervisor.model.pages import WAITS_ON_A_PERSON, Outcome, Page, Resolution
from ...supervisor.model.step import Edit, Effect, Event, Post, Receipt, Remind
from ...supervisor.model.watch import Binding, Watch
from ...templates.words import say
from ..engine import views
from ..engine.engine import Engine, LinkState
from ..paging.cards import page_card
from ..paging.quoting import LOCAL_VIEWER
from .pairing import Node, RateLimit

log = logging.getLogger(__name__)

MOST_THREADS = 5000
MOST_BYTES = 32_000_000  # of the copies of one node's threads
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
        self._sizes: dict[str, dict[str, int]] = {}  # likewise, as they are stored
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

    def apply(self, node: Node, update: Update) -> None:
        """Call this in a transaction. Any exception means that the update is not acceptable."""
        self._engine.caught_up(node.host_id)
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
        changed = [page for key, page in fresh.pages.items() if page != watch.pages.get(key)]
        posts = [effect for effect in effects if isinstance(effect, Post | Remind | Receipt)]
        newest = engine.store.db.last_id("outbox") if posts else 0
        engine.mirror(watch, fresh, effects, at)
        self._count_size(node, watch)
        is_news = posts and engine.store.db.last_id("outbox") > newest
        if is_news and not all(_allowance(node, post).spend() for post in posts):
            engine.store.outbox.defer(after=newest)  # a flood waits for the other hosts' pages
        for effect in effects:
            if isinstance(effect, Receipt):
                envelope = views.envelope(watch, effect.write)
                engine.store.watches.keep_receipt(watch, effect.write.key, envelope)
        self._try_rendering(watch, changed, update, at)
        _note_silence(watch, node)

    def _size(self, handle: str) -> int:
        return len(self._engine.store.watches.as_stored(handle) or b"")

    def _sizes_of(self, node: Node) -> dict[str, int]:
        if (host := node.host_id) not in self._sizes:
            self._sizes[host] = {handle: self._size(handle) for handle in self._by_host[host]}
        return self._sizes[host]

    def _count_size(self, node: Node, watch: Watch) -> None:
        sizes = self._sizes_of(node)
        self._engine.store.db.on_rollback(lambda: self._sizes.pop(node.host_id, None))
        sizes[watch.handle] = self._size(watch.handle)
        if sum(sizes.values()) > MOST_BYTES < sum(sizes[each.handle] for each in self.of(node)):
            raise TooMuch

    def trim(self, node: Node) -> None:
        """Past a limit, the oldest copies that are no longer watched are forgotten early."""
        known, sizes = self._by_host[node.host_id], self._sizes_of(node)
        threads, excess = len(known) - MOST_THREADS, sum(sizes.values()) - MOST_BYTES
        if threads <= 0 and excess <= 0:
            return
        with self._engine.store.db.transaction():
            for watch in [watch for watch in known.values() if not watch.watched]:
                if threads > 0 or excess > 0:
                    threads, excess = threads - 1, excess - sizes[watch.handle]
                    self._engine.forget(watch)

    def _find_or_make(self, node: Node, fresh: Watch) -> Watch:
        engine, task = self._engine, fresh.task
        by_thread = engine.find(node.host_id, fresh.thread_id)
        if by_thread and by_thread.task and by_thread.has_thread and not task:
            self._unwatch(by_thread, by_thread.task.key)  # a restore has parted it from its thread
            by_thread = None
        watch = engine.tasks.get(task.key) if task else by_thread
        ours = watch is None or (watch.host, bool(watch.task)) == (node.host_id, bool(task))
        if not ours or (by_thread and by_thread is not watch):
            raise ValueError("it names another thread's task")
        if watch:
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
        def remove() -> None:
            self._by_host[watch.host].pop(watch.handle, None)
            self._sizes.get(watch.host, {}).pop(watch.handle, None)

        self._engine.store.db.on_commit(remove)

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
        with self._engine.store.db.transaction():
            for watch in self.of(node):
                if watch.thread_id not in keep:
                    self._unwatch(watch, watch.thread_id)

    def _unwatch(self, watch: Watch, thread_id: str) -> None:
        gone = replace(watch, thread_id=thread_id, binding=Binding.OUTSIDE, pages={}, requests={})
        self._engine.mirror(watch, gone, _closing_edits(watch), self._engine.clock.now())


def _allowance(node: Node, post: Effect) -> RateLimit:
    """A storm of other pages must not use up the allowance for requests."""
    asks = isinstance(post, Post) and post.page.cause.kind in WAITS_ON_A_PERSON
    return node.requests if asks else node.posts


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
