"""The gateway hears its nodes' heartbeats, sends them its settings, and pages if one is silent."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from ...adapters.fleet import subjects
from ...adapters.fleet.connection import BrokerDown, Connection, Received, connected
from ...adapters.fleet.messages import (
    LARGEST_HELLO,
    MOST_ENTRIES,
    PROTOCOL,
    Consent,
    Hello,
    Paging,
    Welcome,
)
from ...adapters.problems import Problem
from ...supervisor.model.enums import Source
from ...supervisor.model.pages import Resolution
from ...supervisor.model.watch import Watch
from ...templates.words import say
from ..config.fleet import FLEET_KEY
from ..config.load import Config
from ..config.secrets import Secrets
from ..engine.engine import Engine, Listener
from ..paging.pager import Pager
from ..paging.schedule import SUMMARISED, period_start
from .broker import broker_of, stay_connected
from .machine_pages import MachinePages
from .mirrors import MOST_THREADS, Mirrors, own_page_id
from .pairing import Node, Pairing
from .receiver import LogReceiver

log = logging.getLogger(__name__)

BEATS = 4  # heartbeats in the time after which a node counts as silent
REPLY_WAIT = 2  # seconds that a node has to answer when it is asked for a hello
GONE = 30 * 86400  # of silence, after which a node's threads are no longer watched
SKEW = 30  # seconds between two clocks that are worth correcting


class Gateway(Listener):
    def __init__(self, config: Config, tokens: Secrets, engine: Engine, pager: Pager) -> None:
        assert config.file.fleet
        key, self._silence = tokens.require(FLEET_KEY, "[fleet]"), config.file.fleet.silence
        self._broker = broker_of(config, config.file.fleet, subjects.GATEWAY, key)
        self._engine = engine
        self.pairing, self.mirrors = Pairing(engine.store.roster, key), Mirrors(engine)
        self._pages = MachinePages(engine, pager, self.pairing)
        self.logs = LogReceiver(engine, self.pairing, self.mirrors, self._pages, self._welcome)
        self.connection: Connection | None = None
        self.problem: Problem | None = None
        self.ready = asyncio.Event()  # the nodes that are there have had time to say so
        self._tasks: asyncio.TaskGroup | None = None
        self._since = engine.clock.now()  # when the connection was last made or lost
        self._unheard: set[str] = set()  # ids whose hellos are invalid; each is logged once

    async def run(self) -> None:
        for node in self.pairing:
            self._apply_consents(node)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._page_silences())
            await stay_connected(self._broker, self._on_connected, self._on_lost)

    def on_settings(self) -> None:
        self._welcome_all()

    def on_forget(self, watch: Watch) -> None:
        self.mirrors.drop(watch)

    @asynccontextmanager
    async def visiting(self) -> AsyncIterator[None]:
        """Connects for one command, while no daemon runs."""
        async with AsyncExitStack() as stack:
            with suppress(BrokerDown):
                self.connection = await stack.enter_async_context(connected(self._broker))
            yield

    def hosts(self) -> list[dict[str, object]]:
        """Lists the nodes as `status` shows them."""
        return [
            {
                "hostId": node.host_id,
                "name": node.host_id,
                "source": Source.CODEX,
                "connected": node.connected,
                "capabilities": sorted(node.consents),
                "problem": node.problem and node.problem.explanation,
            }
            for node in self.pairing
            if node.consents
        ]

    def problems(self) -> list[Problem]:
        if self.problem:
            return [self.problem]
        lately = self._engine.clock.now() - self._silence
        names = {
            "nodes_offline": [n.id for n in self.pairing if n.consents and not n.connected],
            "nodes_pending": [n.id for n in self.pairing if n.pending],
            "nodes_outdated": [n.id for n in self.pairing if n.outdated],
            "nodes_doubled": [n.id for n in self.pairing if (n.duplicate_at or 0) > lately],
            "nodes_skewed": [
                say("fleet.skew", node=n) for n in self.pairing if n.consents and n.record.skew
            ],
        }
        return [Problem(name, ", ".join(ids)) for name, ids in names.items() if ids]

    async def heard_from(self, node_id: str) -> None:
        """Just after a start, waits for the node's first hello before it counts as offline."""
        node = self.pairing.get(node_id)
        while node and not (node.connected or self.ready.is_set()):
            await asyncio.sleep(0.05)

    def mark_unresponsive(self, node: Node) -> None:
        """No further command waits for the node until it is heard again."""
        self._set_connected(node, False)
        self._welcome(node, reply=True)

    # ---- the connection ----

    async def _on_connected(self, connection: Connection, tasks: asyncio.TaskGroup) -> None:
        self.connection, self._tasks, self.problem = connection, tasks, None
        self._since = self._engine.clock.now()
        self._pages.broker_back()
        tasks.create_task(self.logs.run())
        await connection.listen(subjects.hello("*"), self._on_hello)
        self._welcome_all(reply=True)
        asyncio.get_running_loop().call_later(REPLY_WAIT, self.ready.set)

    def _on_lost(self, problem: Problem) -> None:
        if self.connection:
            self._since = self._engine.clock.now()
        self.connection, self._tasks, self.problem = None, None, problem
        self.logs.clear()
        self.ready.set()
        with self._engine.store.db.transaction():
            for node in self.pairing:
                node.has_stream = False
                self._set_connected(node, False)

    def _start(self, job: Coroutine[None, None, None]) -> None:
        try:
            assert self._tasks
            self._tasks.create_task(job)
        except (AssertionError, RuntimeError):  # no connection; the next one welcomes every node
            job.close()

    def _set_connected(self, node: Node, connected: bool) -> None:
        if node.connected != connected:
            node.connected = connected
            self.mirrors.update_link(node)
            self.pairing.roster.save(node.record)

    # ---- hellos ----

    def _on_hello(self, received: Received) -> None:
        node_id = received.subject.rpartition(".")[2]
        node, hello = self.pairing.enrolled(node_id), None
        if node and len(received.data) <= LARGEST_HELLO:
            with suppress(ValueError):
                hello = Hello.from_node(node.signer.verify("hello", received.data))
        if not (node and hello):
            if node_id not in self._unheard:
                self._unheard.add(node_id)
                log.warning("%s", say("fleet.unheard", id=node_id))
        elif node.hellos.spend():
            node.outdated = hello.protocol != PROTOCOL and not node.record.revoked
            if node.record.revoked:
                self._welcome(node)
            elif not node.outdated and self._holds_id(node, hello):
                self._take_hello(node, hello)

    def _holds_id(self, node: Node, hello: Hello) -> bool:
        """Of two machines with one id, the first keeps it until it leaves or is silent."""
        record, now = node.record, self._engine.clock.now()
        if hello.seat == record.seat:
            if (node.duplicate_at or 0) > (record.heard_at or 0) and not hello.leaving:
                self._pages.tell(f"doubled:{node.id}", say("fleet.doubled", node=node))
            return True
        vacant = node.left or now > max(record.heard_at or 0, self._since) + self._silence
        if record.seat and not vacant:
            if not hello.leaving:
                node.duplicate_at = now
                self._welcome(node, reply=True)  # only the first replies, if it is still there
            return False
        record.seat, node.duplicate_at = hello.seat, None
        self.pairing.roster.save(record)
        self._welcome(node, resend=True)
        return True

    def _take_hello(self, node: Node, hello: Hello) -> None:
        node.record.heard_at, node.left = self._engine.clock.now(), hello.leaving
        node.clock_ahead, node.projects = hello.at - time.monotonic(), hello.projects
        self._set_connected(node, not hello.leaving)
        if self.pairing.note_offers(node, hello):
            self._apply_consents(node)
            if node.pending:
                text = say("fleet.asks", node=node)
                self._pages.tell(f"asks:{node.request_id}", text, every=3600)
        if not hello.leaving:
            self._pages.node_settled(node, Resolution.FOUND)
            resend, reply = self._is_stuck(node, hello), self._measure_skew(node, hello)
            self._welcome(node, resend, reply)

    def _measure_skew(self, node: Node, hello: Hello) -> bool:
        """Returns whether it needs a second hello, since a delayed one looks like a slow clock."""
        record, skew, before = node.record, hello.at - self._engine.clock.now(), node.skew_seen
        node.skew_seen = None
        if abs(skew - record.skew) < SKEW:
            return False
        if before is None or abs(skew - before) > REPLY_WAIT:
            node.skew_seen = skew
            return True
        record.skew = round(skew) if abs(skew) >= SKEW else 0
        self.pairing.roster.save(record)
        return False

    def _is_stuck(self, node: Node, hello: Hello) -> bool:
        """Whether nothing has arrived of what the node had logged a heartbeat ago."""
        logged, applied, now = hello.logged, node.applied, time.monotonic()
        if not logged.number or (logged.epoch, logged.number) <= (applied.epoch, applied.number):
            node.behind = None
        elif node.behind is None or node.behind[0] != applied:
            node.behind = applied, now
        elif now - node.behind[1] > self._silence / BEATS / 2:
            node.behind, node.has_stream = None, False
            return True
        return False

    def _welcome_all(self, reply: bool = False) -> None:
        for node in self.pairing:
            if not node.record.revoked:
                self._welcome(node, reply=reply)

    def _welcome(self, node: Node, resend: bool = False, reply: bool = False) -> None:
        self._start(self._send_welcome(node, resend, reply))

    async def _send_welcome(self, node: Node, resend: bool, reply: bool) -> None:
        connection, engine, policy = self.connection, self._engine, self._engine.policy
        assert connection
        if Consent.WATCH in node.consents and not node.has_stream:
            node.has_stream = True
            await connection.read_stream(node.id, partial(self.logs.receive, node.id))
        summarised = (engine.store.db.get(SUMMARISED) or {}).get(node.host_id, ())
        ends = (engine.presence.muted_until, engine.presence.here_until)
        muted_until, here_until = (end and end + node.record.skew for end in ends)
        welcome = Welcome(
            approved=node.consents,
            applied=node.applied,
            beat=self._silence / BEATS,
            paging=Paging.model_validate(vars(policy) | {"timezone": str(policy.timezone)}),
            desk=replace(engine.presence, muted_until=muted_until, here_until=here_until),
            summary_at=period_start(engine),
            summarised=tuple(own_page_id(node, page) for page in summarised[:MOST_THREADS]),
            resend=resend,
            reply=reply,
            seat=node.record.seat,
            revoked=node.record.revoked,
            batch=MOST_ENTRIES,
        )
        signed = node.signer.sign("welcome", welcome.dump())
        await connection.publish(subjects.down(node.id, "welcome"), signed)

    # ---- pairing ----

    def approve(self, node: Node) -> None:
        self.pairing.approve(node)
        self._apply_consents(node)
        self._welcome(node)

    def revoke(self, node: Node) -> None:
        self.pairing.revoke(node)
        node.connected = False
        self._apply_consents(node)
        if self.connection:
            self._welcome(node)  # so that it stops sending
            self._start(self.connection.drop_stream(node.id))

    def _apply_consents(self, node: Node) -> None:
        self.mirrors.update_link(node)
        if Consent.WATCH not in node.consents and self._engine.lease.held():
            self.mirrors.unwatch(node)
            self._pages.node_settled(node, Resolution.UNWATCHED)

    # ---- silence ----

    def _silent(self) -> list[tuple[Node, float]]:
        """Lists the silent nodes and when each was last heard. With no connection, none is."""
        now, nodes = self._engine.clock.now(), self.pairing if self.connection else ()
        heard = ((node, node.record.heard_at) for node in nodes if not node.record.revoked)
        return [
            (node, at) for node, at in heard if at and now > max(at, self._since) + self._silence
        ]

    def _clamp_times(self) -> None:
        """After the clock is set back, a silence must not first wait for it to catch up."""
        now = self._engine.clock.now()
        self._since = min(self._since, now)
        for record in (node.record for node in self.pairing):
            record.heard_at = record.heard_at and min(record.heard_at, now)

    async def _page_silences(self) -> None:
        while True:
            await asyncio.sleep(min(5, self._silence / BEATS))
            self._clamp_times()
            if self.problem and self._engine.clock.now() > self._since + self._silence:
                self._pages.broker_down(self.problem, self._since)
            overdue = self._silent()
            if (connection := self.connection) and any(node.connected for node, _ in overdue):
                for node, _ in overdue:  # the gateway itself may have been asleep
                    self._welcome(node, reply=True)
                ping = connection.ping(REPLY_WAIT)
                answers, _ = await asyncio.gather(ping, asyncio.sleep(REPLY_WAIT))
                if not answers:  # the NATS server is silent, not the nodes
                    connection.give_up()
                    continue
                overdue = [each for each in self._silent() if each in overdue]
            with self._engine.store.db.transaction():
                for node, since in overdue:
                    self._set_connected(node, False)
                    self._pages.node_silent(node, since, self.mirrors.of(node))
            for node, since in overdue:
                if self._engine.clock.now() > since + GONE and node.record.epoch:
                    self._drop_copies(node)

    def _drop_copies(self, node: Node) -> None:
        """With its place in the log forgotten, a node that does return reports everything again."""
        with self._engine.store.db.transaction():
            self.mirrors.unwatch(node)
            self.pairing.roster.save(replace(node.record, epoch=0, applied=0, mark=""))
        node.record.epoch, node.record.applied, node.record.mark = 0, 0, ""
