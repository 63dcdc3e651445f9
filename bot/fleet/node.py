"""The node's end of the link. It dials out, and works on while the gateway is away."""

import asyncio
import hashlib
import logging
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from ...adapters.catalog.hosts import Catalog
from ...adapters.fleet import subjects
from ...adapters.fleet.keys import Seal
from ...adapters.fleet.link import Link, LinkDown, Received
from ...adapters.fleet.messages import PROTOCOL, Consent, Hello, Order, Position, Welcome
from ...adapters.problems import Problem
from ...adapters.waiting import at_most
from ...supervisor.paging.summary import close_period
from ...templates.words import say
from ..config.fleet import NODE_KEY, NodeTable
from ..config.load import Config, policy_under
from ..config.secrets import Secrets
from ..engine.engine import Engine
from . import listing
from .broker import broker_of, stay_connected
from .execution import CarryOut, execute
from .reports import Reports

log = logging.getLogger(__name__)

FIRST_BEAT = 5
UNANSWERED = 3  # heartbeats, after which the gateway counts as away
WELCOME = "welcome"


def offers_of(table: NodeTable) -> frozenset[Consent]:
    return frozenset(name for name in Consent if getattr(table, name))


def pairing_problem(table: NodeTable, last: Welcome | None) -> Problem | None:
    if last and last.revoked:
        return Problem("node_revoked", table.id)
    waits = offers_of(table) - (last.approved if last else frozenset())
    return Problem("node_unapproved", table.id) if waits else None


class NodeLink:
    def __init__(
        self, config: Config, tokens: Secrets, engine: Engine, catalog: Catalog, carry_out: CarryOut
    ) -> None:
        assert config.file.node
        self._config, self._table = config, config.file.node
        self._catalog, self._carry_out = catalog, carry_out
        self.problem: Problem | None = None
        key, self._id = tokens.require(NODE_KEY, "[node]"), self._table.id
        self._broker = broker_of(config, self._table, subjects.user(self._id), key)
        self._seal, self._engine = Seal(key), engine
        self._offers = offers_of(self._table)
        place = (engine.store.installation, socket.gethostname(), config.state_dir.resolve())
        self._seat = hashlib.sha256(ascii(place).encode()).hexdigest()[:12]
        self.reports = Reports(engine, self._id, self._seal, self._seat)
        self._welcomed_at = 0.0
        self._logged: Problem | None = None
        self._link: Link | None = None
        self._beat_now = asyncio.Event()
        self._jobs: set[asyncio.Task[None]] = set()
        stored = engine.store.db.get(WELCOME)
        self._settings = Welcome.model_validate_json(stored) if stored else None
        if self._settings:
            self._engine.policy = policy_under(config, self._settings.paging.model_dump())
        self.reports.share(self._consents, None)
        self._tell_of_pairing()

    @property
    def _consents(self) -> frozenset[Consent]:
        return self._offers & (self._settings.approved if self._settings else frozenset())

    def reconfigure(self, config: Config) -> None:
        """Less is shared at once, and more once the gateway has approved it."""
        assert config.file.node
        self._config, self._table = config, config.file.node
        self._offers = offers_of(self._table)
        if not self._engine.link_states:  # it started without any source
            self._offers &= {Consent.CATALOG}
        if self._settings:
            self._engine.policy = policy_under(config, self._settings.paging.model_dump())
        self.reports.share(self._consents, None)
        self._beat_now.set()

    async def run(self) -> None:
        await stay_connected(self._broker, self._attend, self._lost)

    async def leave(self) -> None:
        for job in self._jobs:
            job.cancel()
        if self._link:
            with suppress(LinkDown, TimeoutError):
                await self._say_hello(self._link, leaving=True)
                await asyncio.wait_for(self._link.flush(), 1)

    def _lost(self, problem: Problem) -> None:
        self._link, self.problem = None, problem

    async def _attend(self, link: Link, tasks: asyncio.TaskGroup) -> None:
        self._link, self.problem = link, Problem("gateway_silent")
        for kind, handle in (
            ("welcome", self._welcomed),
            ("order", self._ordered),
            ("list", self._asked_to_list),
        ):
            await link.listen(subjects.down(self._id, kind), partial(self._hear, kind, handle))
        self._welcomed_at = time.monotonic()
        tasks.create_task(self._beat(link))
        tasks.create_task(self.reports.send(link))

    async def _beat(self, link: Link) -> None:
        while True:
            self._beat_now.clear()
            beat = self._settings.beat if self._settings else FIRST_BEAT
            if time.monotonic() - self._welcomed_at > UNANSWERED * beat:
                self._suffer(Problem("gateway_silent"))
            await self._say_hello(link)
            async with at_most(beat):
                await self._beat_now.wait()

    def _suffer(self, problem: Problem) -> None:
        if problem != self._logged:
            log.warning("fleet: %s", problem.explanation)
        self.problem = self._logged = problem

    async def _say_hello(self, link: Link, leaving: bool = False) -> None:
        hello = Hello(
            protocol=PROTOCOL,
            at=self._engine.clock.now(),
            offers=self._offers,
            label=self._table.label,
            logged=self.reports.logged,
            seat=self._seat,
            leaving=leaving,
        )
        await link.publish(subjects.hello(self._id), self._seal.close("hello", hello.dump()))

    def _hear(
        self, kind: str, handle: Callable[[bytes, Received], Awaitable[None]], received: Received
    ) -> None:
        async def job(body: bytes) -> None:
            try:
                await handle(body, received)
            except LinkDown:
                pass
            except Exception:
                log.exception("Could not handle the gateway's %s", kind)

        if (body := self._seal.open(kind, received.data)) is None:
            log.warning("A message that is not signed by the gateway was dropped")
            return
        self._jobs.add(task := asyncio.create_task(job(body)))
        task.add_done_callback(self._jobs.discard)

    async def _ordered(self, body: bytes, received: Received) -> None:
        order = Order.model_validate_json(body)
        if not self._is_ours(order.seat):
            return
        result = await execute(self._engine, self._carry_out, order, self._consents, self.reports)
        await received.respond(self._seal.close(f"result {order.id}", result))

    async def _asked_to_list(self, body: bytes, received: Received) -> None:
        asking, allowed = listing.Asking.model_validate_json(body), Consent.CATALOG in self._offers
        if self._is_ours(asking.seat):
            reply = await listing.answer(self._catalog, self._seal, asking, allowed)
            await received.respond(reply)

    def _is_ours(self, seat: str) -> bool:
        return seat in ("", self._seat)

    async def _welcomed(self, body: bytes, _: Received) -> None:
        welcome = Welcome.model_validate_json(body)
        self._welcomed_at = time.monotonic()
        if not (self._is_ours(welcome.seat) or welcome.revoked):
            self._suffer(Problem("node_id_taken", self._id))
            return
        passing = {"applied": Position(), "resend": False, "reply": False, "seat": ""}
        settings = welcome.model_copy(update=passing)
        if settings != self._settings:
            self._adopt(settings)
        if self._logged:
            self._tell_of_pairing()
        self.problem, self._logged = self._unapproved(), None
        self.reports.share(self._consents, welcome.applied)
        if welcome.resend:
            self.reports.send_again()
        if welcome.reply:
            self._beat_now.set()

    def _adopt(self, settings: Welcome) -> None:
        engine, before = self._engine, self._settings
        with engine.store.db.transaction():
            engine.store.db.set(WELCOME, settings.model_dump_json())
            engine.policy = policy_under(self._config, settings.paging.model_dump())
            if before and settings.summary_at != before.summary_at:
                for watch in [watch for watch in engine.watches.values() if not watch.remote]:
                    with engine.step(watch) as step:
                        close_period(step, settings.summarised)
            # What was said on this machine stands until something is said on the gateway.
            changed = before is None or settings.presence != before.presence
            if changed and settings.presence.away:
                engine.forget_presence()
            engine.set_presence(settings.presence if changed else engine.presence)
        self._settings = settings
        if before is None or settings.beat != before.beat:
            self._beat_now.set()
        was = (before.approved, before.revoked) if before else (frozenset(), False)
        if (settings.approved, settings.revoked) != was:
            self._tell_of_pairing()

    def _unapproved(self) -> Problem | None:
        return pairing_problem(self._table, self._settings)

    def _tell_of_pairing(self) -> None:
        problem, shared = self._unapproved(), sorted(self._consents)
        log.info("%s", say("fleet.sharing", offers=self._offers, shared=shared, problem=problem))
