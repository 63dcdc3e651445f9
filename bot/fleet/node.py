"""A node connects to its gateway and carries out its orders, and works on while it is away."""

import asyncio
import hashlib
import logging
import socket
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial

from ...adapters.agents import AgentUnavailable
from ...adapters.catalog.hosts import Catalog
from ...adapters.catalog.records import DEADLINE, CatalogError
from ...adapters.fleet import messages, subjects
from ...adapters.fleet.connection import BrokerDown, Connection, Received
from ...adapters.fleet.keys import Signer
from ...adapters.fleet.messages import (
    Consent,
    Hello,
    ListReply,
    Order,
    Refused,
    Result,
    Unreadable,
    Welcome,
)
from ...adapters.problems import Problem
from ...adapters.store.backups import origin
from ...adapters.waiting import at_most
from ...supervisor.model.enums import ErrorCode, Refusal
from ...supervisor.paging.summary import close_period
from ...templates.untrusted import redact
from ...templates.words import say
from ..config.fleet import NODE_KEY, NodeTable
from ..config.load import Config, policy_under
from ..config.secrets import Secrets
from ..engine.engine import Engine
from .broker import broker_of, stay_connected
from .reports import Reports

log = logging.getLogger(__name__)

FIRST_BEAT = 5
UNANSWERED = 3  # heartbeats, after which the gateway counts as away
MOST_WAITING, MOST_WAITING_BYTES = 10_000, 16_000_000  # of the gateway's messages
WELCOME = "welcome"  # the key under which the gateway's last settings are stored

CarryOut = Callable[[Order, frozenset[Consent]], Awaitable[Mapping[str, object]]]


def offers_of(table: NodeTable) -> frozenset[Consent]:
    return frozenset(name for name in Consent if getattr(table, name))


def pairing_problem(table: NodeTable, last: Welcome | None) -> Problem | None:
    if last and last.revoked:
        return Problem("node_revoked", table.id)
    waits = offers_of(table) - (last.approved if last else frozenset())
    return Problem("node_unapproved", table.id) if waits else None


class NodeClient:
    def __init__(
        self, config: Config, tokens: Secrets, engine: Engine, catalog: Catalog, carry_out: CarryOut
    ) -> None:
        assert config.file.node
        self._config, self._table, self._id = config, config.file.node, config.file.node.id
        self._engine, self._catalog, self._carry_out = engine, catalog, carry_out
        key = tokens.require(NODE_KEY, "[node]")
        self._broker = broker_of(config, self._table, subjects.user(self._id), key)
        self._signer, self._offers = Signer(key), offers_of(self._table)
        machine = (origin(engine.store), socket.gethostname(), config.state_dir.resolve())
        self._seat = hashlib.sha256(ascii(machine).encode()).hexdigest()[:12]
        self.reports = Reports(engine, self._id, self._signer, self._seat)
        self.problem: Problem | None = None
        self._logged: Problem | None = None
        self._connection: Connection | None = None
        self._welcomed_at, self._beat_now = 0.0, asyncio.Event()
        self._jobs: set[asyncio.Task[None]] = set()
        self._job_bytes = 0
        stored = engine.store.db.get(WELCOME)
        self._settings = Welcome.model_validate_json(stored) if stored else None
        self._apply_config()
        self._log_sharing()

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
        self._apply_config()
        self._beat_now.set()

    def _apply_config(self) -> None:
        if self._settings:
            self._engine.policy = policy_under(self._config, self._settings.paging.model_dump())
        self.reports.share(self._consents, None)

    # ---- the connection ----

    async def run(self) -> None:
        await stay_connected(self._broker, self._on_connected, self._on_lost)

    async def leave(self) -> None:
        for job in self._jobs:
            job.cancel()
        if connection := self._connection:
            with suppress(BrokerDown, TimeoutError):
                await self._say_hello(connection, leaving=True)
                await asyncio.wait_for(connection.ping(1), 1)

    def _on_lost(self, problem: Problem) -> None:
        self._connection, self.problem = None, problem
        self.reports.set_in_reach(False)

    async def _on_connected(self, connection: Connection, tasks: asyncio.TaskGroup) -> None:
        self._connection, self.problem = connection, Problem("gateway_silent")
        for kind in ("welcome", "order", "list"):
            await connection.listen(subjects.down(self._id, kind), partial(self._receive, kind))
        self._welcomed_at = time.monotonic()
        self.reports.set_in_reach(True)
        tasks.create_task(self._beat(connection))
        tasks.create_task(self.reports.send(connection))

    async def _beat(self, connection: Connection) -> None:
        while True:
            self._beat_now.clear()
            beat = self._settings.beat if self._settings else FIRST_BEAT
            if time.monotonic() - self._welcomed_at > UNANSWERED * beat:
                self._report(Problem("gateway_silent"))
                self.reports.set_in_reach(False)
            await self._say_hello(connection)
            async with at_most(beat):
                await self._beat_now.wait()

    def _report(self, problem: Problem) -> None:
        if problem != self._logged:
            log.warning("fleet: %s", problem.explanation)
        self.problem = self._logged = problem

    async def _say_hello(self, connection: Connection, leaving: bool = False) -> None:
        projects = list(self._engine.policy.projects) if Consent.WRITES in self._offers else []
        hello = Hello(
            protocol=messages.PROTOCOL,
            at=self._engine.clock.now(),
            offers=self._offers,
            label=self._table.label,
            logged=self.reports.logged,
            seat=self._seat,
            leaving=leaving,
            projects=tuple(projects[: messages.MOST_PROJECTS]),
        )
        await connection.publish(subjects.hello(self._id), self._signer.sign("hello", hello.dump()))

    # ---- the gateway's messages ----

    def _receive(self, kind: str, received: Received) -> None:
        if not (body := self._signer.verify(kind, received.data)):
            log.warning("A message that is not signed by the gateway was dropped")
        elif len(self._jobs) >= MOST_WAITING or self._job_bytes + len(body) > MOST_WAITING_BYTES:
            log.warning("Too many of the gateway's messages wait here, so one was dropped")
        else:
            self._job_bytes += len(body)
            self._jobs.add(task := asyncio.create_task(self._handle(kind, body, received)))
            task.add_done_callback(partial(self._end_job, len(body)))

    def _end_job(self, size: int, job: asyncio.Task[None]) -> None:
        self._jobs.discard(job)
        self._job_bytes -= size

    async def _handle(self, kind: str, body: bytes, received: Received) -> None:
        try:
            if kind == "welcome":
                self._take_welcome(Welcome.read(body))
            elif kind == "order":
                if self._is_ours((order := Order.read(body)).seat):
                    result = await self._execute(order)
                    await received.respond(self._signer.sign(f"result {order.id}", result))
            elif self._is_ours((request := messages.ListRequest.read(body)).seat):
                reply = await self._list(request)
                await received.respond(self._signer.sign(f"list {request.id}", reply))
        except BrokerDown:
            pass
        except Unreadable as error:
            log.warning("The gateway's %s was dropped: %s", kind, error)
        except Exception:
            log.exception("Could not handle the gateway's %s", kind)

    def _is_ours(self, seat: str) -> bool:
        return seat in ("", self._seat)

    async def _execute(self, order: Order) -> bytes:
        """Carries out an order once. A repeat gets the stored result."""
        orders, unavailable = self._engine.store.orders, ErrorCode.STATE_UNAVAILABLE
        if not orders.take(order.id, self._engine.clock.now()):
            unknown = Result(refused=Refused(code=unavailable, why="node_no_result"))
            return orders.result(order.id) or unknown.dump()
        facts, refused = {}, None
        try:
            facts = dict(await self._carry_out(order, self._consents))
        except Refusal as refusal:
            refused = Refused(code=refusal.code, why=refusal.why, details=refusal.details)
        except AgentUnavailable:
            refused = Refused(code=unavailable, why="detached")
        except Exception:
            log.exception("The gateway's %s failed", order.command.verb)
            refused = Refused(code=unavailable, why="internal")
        if isinstance(text := facts.get("text"), str):
            facts["text"] = redact(text)
        self.reports.release()
        result = Result(logged=self.reports.logged, facts=facts, refused=refused).dump()
        orders.finish(order.id, result)
        return result

    async def _list(self, request: messages.ListRequest) -> bytes:
        reply = failed = ListReply(error="NODE_LIST_FAILED")
        try:
            if Consent.CATALOG in self._offers:
                async with asyncio.timeout(DEADLINE - 1):
                    reply = ListReply(page=await self._catalog.local.list(request.query))
        except (CatalogError, TimeoutError):
            reply = ListReply(error="APP_SERVER_UNAVAILABLE")
        except Exception as error:
            log.warning("Codex's threads could not be listed: %s", type(error).__name__)
        return body if len(body := reply.dump()) <= messages.LARGEST else failed.dump()

    def _take_welcome(self, welcome: Welcome) -> None:
        self._welcomed_at = time.monotonic()
        if not (self._is_ours(welcome.seat) or welcome.revoked):
            self._report(Problem("node_id_taken", self._id))
            self.reports.set_in_reach(False)
            return
        transient = {"applied": messages.Position(), "resend": False, "reply": False, "seat": ""}
        settings = welcome.model_copy(update=transient)
        if settings != self._settings:
            self._adopt(settings)
        if self._logged:
            self._log_sharing()
        self.problem, self._logged = pairing_problem(self._table, self._settings), None
        self.reports.batch = welcome.batch
        self.reports.share(self._consents, welcome.applied)
        self.reports.set_in_reach(True)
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
                due = engine.watches.current(also=lambda ended: ended.has_a_period_to_close)
                for watch in [watch for watch in due if not watch.remote]:
                    with engine.step(watch) as step:
                        close_period(step, settings.summarised)
            # What was said on this machine stands until something is said on the gateway.
            changed = before is None or settings.presence != before.presence
            if changed and settings.presence.away:
                engine.forget_presence(engine.watches.values())
            teams = {"", *(rule.team for rule in engine.policy.rules)}
            engine.set_presence(teams, **vars(settings.presence) if changed else {})
        self._settings = settings
        if before is None or settings.beat != before.beat:
            self._beat_now.set()
        was = (before.approved, before.revoked) if before else (frozenset(), False)
        if (settings.approved, settings.revoked) != was:
            self._log_sharing()

    def _log_sharing(self) -> None:
        problem, shared = pairing_problem(self._table, self._settings), sorted(self._consents)
        log.info("%s", say("fleet.sharing", offers=self._offers, shared=shared, problem=problem))
