"""A node's threads on the gateway: copies that only the node's log changes."""

import json
from collections.abc import Collection
from dataclasses import replace

from ...adapters.fleet.clocks import shifted
from ...adapters.fleet.messages import Consent, Told, Update
from ...adapters.fleet.sharing import Sharing
from ...supervisor.model.enums import CONTROLS, Capability
from ...supervisor.model.pages import Outcome, Page
from ...supervisor.model.step import Edit, Effect, Post, Receipt, Remind
from ...supervisor.model.watch import Binding, Watch
from ...templates.words import say
from ..engine import views
from ..engine.engine import Engine, LinkState
from ..paging.cards import LOCAL_VIEWER, page_card
from .pairing import Node

MOST_THREADS = 5000
MOST_BYTES = 32_000_000  # of the latest reports of one node's watched threads
LONGEST_ID = 256
LONGEST_PAGE_ID = 64

_OF_A_PAGE = {"post": Post, "edit": Edit, "remind": Remind}


class TooMuch(Exception):
    """One node may not fill the gateway's memory."""


def own_page_id(node: Node, page_id: str) -> str:
    return page_id.removeprefix(f"{node.id}.")


def _apart(node: Node, page: Page) -> Page:
    """Ids are unique only to their node, and one must not reach another's messages by them."""
    if len(page.id) > LONGEST_PAGE_ID:
        raise ValueError("a page's id is too long")
    shared = page.cause.shared and f"{node.id}.{page.cause.shared}"
    return replace(page, id=f"{node.id}.{page.id}", cause=replace(page.cause, shared=shared))


class Mirrors:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._by_host: dict[str, dict[str, Watch]] = {}  # and by handle
        self._sizes: dict[str, dict[str, int]] = {}  # by host and thread, since we started
        for watch in engine.watches.values():
            if watch.remote:
                self._by_host.setdefault(watch.host, {})[watch.handle] = watch

    def of(self, node: Node) -> list[Watch]:
        return [watch for watch in self._by_host.get(node.host_id, {}).values() if watch.watched]

    def show_link(self, node: Node) -> None:
        lacking = frozenset() if Consent.WRITES in node.consents else CONTROLS
        state = LinkState(frozenset(Capability) - lacking, attached=node.connected)
        self._engine.link_states[node.host_id] = state
        for watch in self._by_host.get(node.host_id, {}).values():
            _mark(watch, node)

    def apply(self, node: Node, update: Update, size: int) -> None:
        """Call within a transaction. Raises, for whatever reason, on what could not be shown."""
        if update.roll is not None:
            self.forget(node, keep=set(update.roll))
            node.problem = None  # it goes on to tell everything anew
            return
        update = Sharing(node.consents).update(update)
        if node.record.skew:
            update = shifted(update, -node.record.skew)
        fresh = update.watch
        if not (fresh and fresh.remote and 0 < len(fresh.thread_id) <= LONGEST_ID):
            raise ValueError("no thread")
        engine, watch = self._engine, self._find_or_make(node, fresh)
        fresh.pages = {key: _apart(node, page) for key, page in fresh.pages.items()}
        effects = [_effect(node, told) for told in update.effects]
        told_of = {effect.page.id for effect in effects if isinstance(effect, Post | Edit)}
        effects += _closed(watch, but=told_of | {page.id for page in fresh.pages.values()})
        at = min(update.at, engine.clock.now())
        self._weigh(node, fresh, size)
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
        self._try_showing(watch, changed, update, at)
        _mark(watch, node)

    def _weigh(self, node: Node, fresh: Watch, size: int) -> None:
        sizes = self._sizes.setdefault(node.host_id, {})
        before = sizes.get(fresh.thread_id, 0)
        if not fresh.watched:
            sizes.pop(fresh.thread_id, None)
        elif size > before and sum(sizes.values()) + size - before > MOST_BYTES:
            raise TooMuch
        else:
            sizes[fresh.thread_id] = size

    def _find_or_make(self, node: Node, fresh: Watch) -> Watch:
        if watch := self._engine.find(node.host_id, fresh.thread_id):
            return watch
        known = self._by_host.setdefault(node.host_id, {})
        if len(known) >= MOST_THREADS and len(self.of(node)) >= MOST_THREADS:
            raise TooMuch
        made = self._engine.create(node.host_id, fresh.source, fresh.thread_id, "")
        known[made.handle] = made
        self._engine.store.db.on_rollback(known.popitem)
        return made

    def drop(self, watch: Watch) -> None:
        known = self._by_host.get(watch.host, {})
        self._engine.store.db.on_commit(lambda: known.pop(watch.handle, None))

    def _try_showing(self, watch: Watch, pages: list[Page], update: Update, at: float) -> None:
        """Now, or it would fail later in a summary or a log that other hosts share."""
        say("summary.line", watch=watch)
        for page in pages:
            page_card(watch, page, LOCAL_VIEWER, None)
            say("summary.waiting_line", watch=watch, cause=page.cause, waited=at - page.cause.since)
        tally = watch.tally
        if not all(0 <= n < 1e15 for n in (tally.waited, tally.tokens, tally.waiting_since or 0)):
            raise ValueError("a count is out of range")
        for note in (told.note for told in update.effects if told.note):
            if note.facts.keys() & {"at", "handle", "event"}:
                raise ValueError("a note speaks for another")
            json.dumps(note.facts, allow_nan=False)
            say(f"journal.{note.event}", e=note.facts)

    def forget(self, node: Node, keep: Collection[str] = ()) -> None:
        with self._engine.store.db.transaction():
            for watch in self.of(node):
                if watch.thread_id not in keep:
                    self._sizes.get(node.host_id, {}).pop(watch.thread_id, None)
                    gone = replace(watch, binding=Binding.OUTSIDE, pages={}, requests={})
                    self._engine.mirror(watch, gone, _closed(watch), self._engine.clock.now())


def _mark(watch: Watch, node: Node) -> None:
    if watch.remote and watch.remote.silent == node.connected:
        watch.remote = replace(watch.remote, silent=not node.connected)


def _effect(node: Node, told: Told) -> Effect:
    if told.kind == "note" and told.note:
        return told.note
    if told.kind == "receipt" and told.write:
        return Receipt(replace(told.write, id=f"{node.id}.{told.write.id}"))
    if told.page is None:
        raise ValueError(f"an empty {told.kind}")
    return _OF_A_PAGE[told.kind](_apart(node, told.page))


def _closed(watch: Watch, but: Collection[str] = ()) -> list[Effect]:
    return [
        Edit(replace(page, outcome=Outcome("unwatched")))
        for page in watch.pages.values()
        if page.id not in but and not page.outcome
    ]
