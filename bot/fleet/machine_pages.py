"""Tells the main chats of trouble with a node or the broker."""

from dataclasses import replace

from ...adapters.fleet.messages import Consent
from ...adapters.messages import Card, Section
from ...adapters.problems import Problem
from ...adapters.store.outbox import Entry, Kind, Priority
from ...supervisor.model.enums import State
from ...supervisor.model.pages import Resolution
from ...supervisor.model.watch import Watch
from ...supervisor.paging.calendar import window_end
from ...templates.words import say
from ..engine.engine import Engine
from ..paging.pager import Pager
from .pairing import Node, Pairing

_BROKER_PAGE = "broker_page"


class MachinePages:
    """Pages about a node or the broker. A silence is one page, however many threads it hides."""

    def __init__(self, engine: Engine, pager: Pager, pairing: Pairing) -> None:
        self._engine, self._pager, self._pairing, self._db = engine, pager, pairing, engine.store.db

    @property
    def _held_back(self) -> bool:
        """Quiet hours, presence and muting hold these back, as they do a lost thread's page."""
        engine, now = self._engine, self._engine.clock.now()
        quiet = window_end(now, engine.policy.quiet_hours, engine.policy.timezone)
        return bool(quiet) or engine.presence.is_here(now) or engine.presence.muted_until > now

    def tell(self, subject: str, text: str, every: int = 86400, silent: bool = False) -> None:
        """Sends a plain message, at most once in each period of `every` seconds."""
        subject = f"{subject}:{int(self._engine.clock.now() // every)}"
        card = Card((Section(text),))
        for chat in self._pager.audience.main:
            entry = Entry(chat.name, subject, Kind.REPLY, Priority.REPLY, card, silent=silent)
            self._pager.put(entry)

    def skipped(self, node: Node) -> None:
        name = "too_much" if node.problem == Problem("node_too_much") else "skipped"
        self.tell(f"{name}:{node.id}", say(f"fleet.{name}", node=node))

    def missed(self, node: Node) -> None:
        self.tell(f"missed:{node.id}", say("fleet.missed", node=node), every=3600, silent=True)

    def node_silent(self, node: Node, since: float, watches: list[Watch]) -> None:
        if node.record.silence_page or self._held_back or Consent.WATCH not in node.consents:
            return
        running = [watch.handle for watch in watches if watch.running or watch.requests]
        total = sum(watch.state is not State.TERMINAL for watch in watches)
        card = self._card("node_silent", node=node, since=since, running=running, total=total)
        with self._db.transaction():
            self._db.on_rollback(lambda: setattr(node.record, "silence_page", None))
            node.record.silence_page = self._open(f"node.{node.id}", card, silent=not running)
            self._pairing.roster.save(node.record)

    def node_settled(self, node: Node, how: Resolution) -> None:
        if page := node.record.silence_page:
            with self._db.transaction():
                self._close(page, say("fleet.node_silent_title", node=node), how)
                node.record.silence_page = None
                self._pairing.roster.save(node.record)

    def broker_down(self, problem: Problem, since: float) -> None:
        watching = any(Consent.WATCH in node.consents for node in self._pairing)
        if watching and not (self._held_back or self._db.get(_BROKER_PAGE)):
            card = self._card("broker_down", problem=problem, since=since)
            with self._db.transaction():
                self._db.set(_BROKER_PAGE, self._open("broker", card, silent=False))

    def broker_back(self) -> None:
        if page := self._db.get(_BROKER_PAGE):
            with self._db.transaction():
                self._close(page, say("fleet.broker_down_title"), Resolution.FOUND)
                self._db.forget(_BROKER_PAGE)

    def _card(self, name: str, **facts: object) -> Card:
        text = say(f"fleet.{name}", zone=self._engine.policy.timezone, **facts)
        return Card((Section(say(f"fleet.{name}_title", **facts), "title"), Section(text)))

    def _open(self, about: str, card: Card, silent: bool) -> str:
        page = f".{about}.{self._engine.clock.now()}"  # the id of a thread's page has no dot first
        for chat in self._pager.audience.main:
            entry = Entry(chat.name, page, Kind.PAGE, Priority.PAGE, card, page=page)
            self._pager.put(replace(entry, shared=".", silent=silent))
        return page

    def _close(self, page: str, title: str, how: Resolution) -> None:
        outcome = say("pages.outcome", what=how, by="")
        card = Card((Section(title, "title"), Section(f"✓ {outcome}")), closed=True)
        for chat in self._pager.chats:
            self._pager.revise(chat, page, card)
