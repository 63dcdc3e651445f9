"""A node's threads on the gateway: copies that only the node's log changes."""

from collections.abc import Collection
from dataclasses import replace

from ...adapters.fleet.messages import Consent, Told, Update
from ...adapters.fleet.sharing import Sharing
from ...supervisor.pages import Outcome, Page
from ...supervisor.step import Edit, Effect, Post, Receipt, Remind
from ...supervisor.vocabulary import CONTROLS, Capability
from ...supervisor.watch import Binding, Watch
from ...templates.words import say
from .. import views
from ..engine import Engine, HostState
from .pairing import Node

MOST_THREADS = 5000
LONGEST_ID = 256

_OF_A_PAGE = {"post": Post, "edit": Edit, "remind": Remind}


def own_page_id(node: Node, page_id: str) -> str:
    return page_id.removeprefix(f"{node.id}.")


def _apart(node: Node, page: Page) -> Page:
    """Ids are unique only to their node, and one must not reach another's messages by them."""
    shared = page.cause.shared and f"{node.id}.{page.cause.shared}"
    return replace(page, id=f"{node.id}.{page.id}", cause=replace(page.cause, shared=shared))


class Mirrors:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._by_host: dict[str, list[Watch]] = {}
        for watch in engine.watches.values():
            if watch.remote:
                self._by_host.setdefault(watch.host, []).append(watch)

    def of(self, node: Node) -> list[Watch]:
        return [watch for watch in self._by_host.get(node.host_id, ()) if watch.watched]

    def show_link(self, node: Node) -> None:
        lacking = frozenset() if Consent.WRITES in node.consents else CONTROLS
        state = HostState(frozenset(Capability) - lacking, attached=node.connected)
        self._engine.hosts[node.host_id] = state
        for watch in self._by_host.get(node.host_id, ()):
            _mark(watch, node)

    def apply(self, node: Node, update: Update) -> None:
        """Call within a transaction. Raises, for whatever reason, on what could not be shown."""
        if update.roll is not None:
            self.forget(node, keep=set(update.roll))
            return
        fresh = (update := Sharing(node.consents).update(update)).watch
        if not (fresh and fresh.remote and 0 < len(fresh.thread_id) <= LONGEST_ID):
            raise ValueError("no thread")
        engine, watch = self._engine, self._find_or_make(node, fresh)
        fresh.pages = {key: _apart(node, page) for key, page in fresh.pages.items()}
        effects = [_effect(node, told) for told in update.effects]
        told_of = {effect.page.id for effect in effects if isinstance(effect, Post | Edit)}
        effects += _closed(watch, but=told_of | {page.id for page in fresh.pages.values()})
        at = min(update.at, engine.clock.now())
        engine.mirror(watch, fresh, effects, at)
        for effect in effects:
            if isinstance(effect, Receipt):
                envelope = views.envelope(watch, effect.write)
                engine.store.checkpoints.keep_receipt(watch, effect.write.key, envelope)
        self._try_showing(watch, update, at)
        _mark(watch, node)

    def _find_or_make(self, node: Node, fresh: Watch) -> Watch:
        if watch := self._engine.find(node.host_id, fresh.thread_id):
            return watch
        known = self._by_host.setdefault(node.host_id, [])
        if len(known) >= MOST_THREADS and len(self.of(node)) >= MOST_THREADS:
            raise ValueError(f"over {MOST_THREADS} threads")
        known.append(self._engine.create(node.host_id, fresh.source, fresh.thread_id, ""))
        self._engine.store.db.on_rollback(known.pop)
        return known[-1]

    def _try_showing(self, watch: Watch, update: Update, at: float) -> None:
        """Now, or it would fail later in a summary or a log that other hosts share."""
        say("summary.line", watch=watch)
        for page in watch.pages.values():
            say("summary.waiting_line", watch=watch, cause=page.cause, waited=at - page.cause.since)
        tally = watch.tally
        if not all(0 <= n < 1e15 for n in (tally.waited, tally.tokens, tally.waiting_since or 0)):
            raise ValueError("a count is out of range")
        for note in (told.note for told in update.effects if told.note):
            if note.facts.keys() & {"at", "handle", "event"}:
                raise ValueError("a note speaks for another")
            say(f"journal.{note.event}", e=note.facts)

    def forget(self, node: Node, keep: Collection[str] = ()) -> None:
        with self._engine.store.db.transaction():
            for watch in self.of(node):
                if watch.thread_id not in keep:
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
