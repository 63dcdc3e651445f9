"""Pages about a machine rather than a thread: one for a silence, however many threads it hides."""

from ...adapters.fleet.messages import Consent
from ...adapters.messages import Card, Section
from ...adapters.problems import Problem
from ...adapters.store.outbox import Entry, Kind, Priority
from ...supervisor.model.enums import State
from ...supervisor.paging.calendar import window_end
from ...templates.words import say
from ..engine.engine import Engine
from ..paging.pager import Pager
from .mirrors import Mirrors
from .pairing import Node, Pairing

_BROKER_PAGE = "broker_page"


class Notices:
    def __init__(self, engine: Engine, pager: Pager, pairing: Pairing, mirrors: Mirrors) -> None:
        self._engine, self._pager, self._db = engine, pager, engine.store.db
        self._pairing, self._mirrors = pairing, mirrors

    @property
    def _held(self) -> bool:
        """As for a thread that is lost from sight."""
        engine, now = self._engine, self._engine.clock.now()
        quiet = window_end(now, engine.policy.quiet_hours, engine.policy.timezone)
        return bool(quiet) or engine.presence.here or engine.presence.muted_until > now

    def asks(self, node: Node) -> None:
        text = say("fleet.asks", node=node)
        self._tell(f"asks:{node.request_id}", text, every=3600)

    def skipped(self, node: Node) -> None:
        too_much = node.problem == Problem("node_too_much")
        name = "too_much" if too_much else "skipped"
        self._tell(f"{name}:{node.id}", say(f"fleet.{name}", node=node))

    def doubled(self, node: Node) -> None:
        self._tell(f"doubled:{node.id}", say("fleet.doubled", node=node))

    def node_silent(self, node: Node, since: float) -> None:
        if node.record.silence_page or self._held or Consent.WATCH not in node.consents:
            return
        watches = self._mirrors.of(node)
        running = [watch.handle for watch in watches if watch.running or watch.requests]
        total = sum(watch.state is not State.TERMINAL for watch in watches)
        card = self._card("node_silent", node=node, since=since, running=running, total=total)
        with self._db.transaction():
            self._db.on_rollback(lambda: setattr(node.record, "silence_page", None))
            node.record.silence_page = self._page(f"node.{node.id}", card, silent=not running)
            self._pairing.roster.save(node.record)

    def node_settled(self, node: Node, how: str) -> None:
        if page := node.record.silence_page:
            with self._db.transaction():
                self._close(page, say("fleet.node_silent_title", node=node), how)
                node.record.silence_page = None
                self._pairing.roster.save(node.record)

    def broker_down(self, problem: Problem, since: float) -> None:
        watching = any(Consent.WATCH in node.consents for node in self._pairing)
        if watching and not (self._held or self._db.get(_BROKER_PAGE)):
            card = self._card("broker_down", problem=problem, since=since)
            with self._db.transaction():
                self._db.set(_BROKER_PAGE, self._page("broker", card, silent=False))

    def broker_back(self) -> None:
        if page := self._db.get(_BROKER_PAGE):
            with self._db.transaction():
                self._close(page, say("fleet.broker_down_title"), "found")
                self._db.forget(_BROKER_PAGE)

    def _card(self, name: str, **facts: object) -> Card:
        facts["zone"] = self._engine.policy.timezone
        parts = (say(f"fleet.{name}_title", **facts), say(f"fleet.{name}", **facts))
        return Card((Section(parts[0], "title"), Section(parts[1])))

    def _page(self, about: str, card: Card, silent: bool) -> str:
        page = f".{about}.{self._engine.clock.now()}"  # no node's id, and so no node's page, is ""
        for channel in self._pager.workers:
            entry = Entry(
                channel, page, Kind.PAGE, Priority.PAGE, card, page=page, shared=".", silent=silent
            )
            self._pager.put(entry)
        return page

    def _close(self, page: str, title: str, how: str) -> None:
        outcome = say("pages.outcome", what=how, by="")
        card = Card((Section(title, "title"), Section(f"✓ {outcome}")), closed=True)
        for channel, worker in self._pager.workers.items():
            self._engine.store.outbox.revise_page(channel, page, card)
            self._db.on_commit(worker.wake)

    def _tell(self, subject: str, text: str, every: int = 86400) -> None:
        subject = f"{subject}:{int(self._engine.clock.now() // every)}"
        for channel in self._pager.workers:
            self._pager.put(
                Entry(channel, subject, Kind.REPLY, Priority.REPLY, Card((Section(text),)))
            )
