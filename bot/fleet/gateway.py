"""The gateway's end of the link: who is there, and what each node is told."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from ...adapters.fleet import subjects
from ...adapters.fleet.link import Link, LinkDown, Received, connected
from ...adapters.fleet.messages import LARGEST_HELLO, PROTOCOL, Consent, Hello, Paging, Welcome
from ...adapters.problems import Problem
from ...supervisor.model.enums import Source
from ...supervisor.model.watch import Watch
from ...templates.words import say
from ..config.fleet import FLEET_KEY
from ..config.load import Config
from ..config.secrets import Secrets
from ..engine.engine import Engine, Listener
from ..paging.pager import Pager
from ..paging.schedule import SUMMARISED, period_start
from .broker import broker_of, stay_connected
from .intake import Intake
from .mirrors import MOST_THREADS, Mirrors, own_page_id
from .notices import Notices
from .pairing import Node, Pairing

log = logging.getLogger(__name__)

BEATS = 4  # in the time after which a node counts as silent
ROLL_CALL = 2  # seconds that a node has to answer when it is asked outright
SKEW = 30  # seconds between two clocks that are worth correcting


class Gateway(Listener):
    def __init__(self, config: Config, tokens: Secrets, engine: Engine, pager: Pager) -> None:
        assert config.file.fleet
        key, self._silence = tokens.require(FLEET_KEY, "[fleet]"), config.file.fleet.silence
        self._broker = broker_of(config, config.file.fleet, subjects.GATEWAY, key)
        self._engine = engine
        self.pairing, self.mirrors = Pairing(engine.store.roster, key), Mirrors(engine)
        self._notices = Notices(engine, pager, self.pairing, self.mirrors)
        ask_again = partial(self._greet, resend=True)
        self.intake = Intake(engine, self.pairing, self.mirrors, ask_again, self._notices.skipped)
        self.link: Link | None = None
        self.problem: Problem | None = None
        self.ready = asyncio.Event()  # the nodes that are there have had time to say so
        self._tasks: asyncio.TaskGroup | None = None
        self._since = engine.clock.now()  # when the link was last made or lost
        self._strangers: set[str] = set()  # each is logged once

    async def run(self) -> None:
        for node in self.pairing:
            self._apply_consents(node)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._mind_silences())
            await stay_connected(self._broker, self._attend, self._lost)

    def on_settings(self) -> None:
        self._greet_all()

    def on_forget(self, watch: Watch) -> None:
        self.mirrors.drop(watch)

    @asynccontextmanager
    async def visiting(self) -> AsyncIterator[None]:
        """A connection for one command, while no daemon runs."""
        async with AsyncExitStack() as stack:
            with suppress(LinkDown):
                self.link = await stack.enter_async_context(connected(self._broker))
            yield

    def hosts(self) -> list[dict[str, object]]:
        """As `status` lists them."""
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
            "nodes_doubled": [n.id for n in self.pairing if (n.rival_at or 0) > lately],
            "nodes_skewed": [
                say("fleet.skew", node=n) for n in self.pairing if n.consents and n.record.skew
            ],
        }
        return [Problem(name, ", ".join(ids)) for name, ids in names.items() if ids]

    async def heard_from(self, node_id: str) -> None:
        """Just after a start, a node that has not said hello yet is not offline."""
        node = self.pairing.get(node_id)
        while node and not (node.connected or self.ready.is_set()):
            await asyncio.sleep(0.05)

    def doubt(self, node: Node) -> None:
        """It did not answer, so no further command waits for it until it is heard again."""
        self._set_connected(node, False)
        self._greet(node, reply=True)

    # ---- the link ----

    async def _attend(self, link: Link, tasks: asyncio.TaskGroup) -> None:
        self.link, self._tasks, self.problem = link, tasks, None
        self._since = self._engine.clock.now()
        self._notices.broker_back()
        tasks.create_task(self.intake.run())
        await link.listen(subjects.hello("*"), self._hear)
        self._greet_all(reply=True)
        asyncio.get_running_loop().call_later(ROLL_CALL, self.ready.set)

    def _lost(self, problem: Problem) -> None:
        if self.link:
            self._since = self._engine.clock.now()
        self.link, self._tasks, self.problem = None, None, problem
        self.intake.clear()
        self.ready.set()
        with self._engine.store.db.transaction():
            for node in self.pairing:
                node.has_stream = False
                self._set_connected(node, False)

    def _start(self, job: Coroutine[None, None, None]) -> None:
        try:
            assert self._tasks
            self._tasks.create_task(job)
        except (AssertionError, RuntimeError):  # the next connection begins by doing it all
            job.close()

    def _set_connected(self, node: Node, connected: bool) -> None:
        if node.connected != connected:
            node.connected = connected
            self.mirrors.show_link(node)
            self.pairing.roster.save(node.record)

    # ---- hellos ----

    def _hear(self, received: Received) -> None:
        node_id = received.subject.rpartition(".")[2]
        node, hello = self.pairing.enrolled(node_id), None
        if node and len(received.data) <= LARGEST_HELLO:
            with suppress(ValueError, RecursionError):
                hello = Hello.from_node(node.seal.open("hello", received.data) or b"")
        if not (node and hello):
            if node_id not in self._strangers:
                self._strangers.add(node_id)
                log.warning("%s", say("fleet.stranger", id=node_id))
        elif node.hellos.spend():
            node.outdated = hello.protocol != PROTOCOL and not node.record.revoked
            if node.record.revoked:
                self._greet(node)
            elif not node.outdated and self._seat(node, hello):
                self._take_hello(node, hello)

    def _seat(self, node: Node, hello: Hello) -> bool:
        """Of two machines with one id, the first keeps it until it leaves or is silent."""
        record, now = node.record, self._engine.clock.now()
        if hello.seat == record.seat:
            if node.rival_at and node.rival_at > (record.heard_at or 0) and not hello.leaving:
                self._notices.doubled(node)
            return True
        vacant = node.left or now > max(record.heard_at or 0, self._since) + self._silence
        if record.seat and not vacant:
            if not hello.leaving:
                node.rival_at = now
                self._greet(node, reply=True)  # only the first replies, if it is still there
            return False
        record.seat, node.rival_at = hello.seat, None
        self.pairing.roster.save(record)
        self._greet(node, resend=True)
        return True

    def _take_hello(self, node: Node, hello: Hello) -> None:
        node.record.heard_at, node.left = self._engine.clock.now(), hello.leaving
        node.clock_ahead = hello.at - time.monotonic()
        self._set_connected(node, not hello.leaving)
        if self.pairing.hear(node, hello):
            self._apply_consents(node)
            if node.pending:
                self._notices.asks(node)
        if not hello.leaving:
            self._notices.node_settled(node, "found")
            self._greet(node, self._is_stuck(node, hello), self._doubts_clock(node, hello))

    def _doubts_clock(self, node: Node, hello: Hello) -> bool:
        """A hello that was held up looks like a slow clock, so it takes two that agree."""
        record, skew, before = node.record, hello.at - self._engine.clock.now(), node.skew_seen
        node.skew_seen = None
        if abs(skew - record.skew) < SKEW:
            return False
        if before is None or abs(skew - before) > ROLL_CALL:
            node.skew_seen = skew
            return True
        record.skew = round(skew) if abs(skew) >= SKEW else 0
        self.pairing.roster.save(record)
        return False

    def _is_stuck(self, node: Node, hello: Hello) -> bool:
        """What it had logged a heartbeat ago has still not begun to come."""
        logged, applied, now = hello.logged, node.applied, time.monotonic()
        if not logged.number or (logged.epoch, logged.number) <= (applied.epoch, applied.number):
            node.behind = None
        elif node.behind is None or node.behind[0] != applied:
            node.behind = applied, now
        elif now - node.behind[1] > self._silence / BEATS / 2:
            node.behind, node.has_stream = None, False
            return True
        return False

    def _greet_all(self, reply: bool = False) -> None:
        for node in self.pairing:
            if not node.record.revoked:
                self._greet(node, reply=reply)

    def _greet(self, node: Node, resend: bool = False, reply: bool = False) -> None:
        self._start(self._welcome(node, resend, reply))

    async def _welcome(self, node: Node, resend: bool, reply: bool) -> None:
        link, engine, policy = self.link, self._engine, self._engine.policy
        assert link
        if Consent.WATCH in node.consents and not node.has_stream:
            node.has_stream = True
            await link.read_stream(node.id, partial(self.intake.hear, node.id))
        summarised = (engine.store.db.get(SUMMARISED) or {}).get(node.host_id, ())
        muted_until = engine.presence.muted_until and engine.presence.muted_until + node.record.skew
        welcome = Welcome(
            approved=node.consents,
            applied=node.applied,
            beat=self._silence / BEATS,
            paging=Paging(
                after=policy.after,
                stall=policy.stall,
                remind=policy.remind,
                reminders=policy.reminders,
                quiet_hours=policy.quiet_hours,
                summary_at=policy.summary_at,
                timezone=str(policy.timezone),
            ),
            desk=replace(engine.presence, muted_until=muted_until),
            summary_at=period_start(engine),
            summarised=tuple(own_page_id(node, page) for page in summarised[:MOST_THREADS]),
            resend=resend,
            reply=reply,
            seat=node.record.seat,
            revoked=node.record.revoked,
        )
        sealed = node.seal.close("welcome", welcome.dump())
        await link.publish(subjects.down(node.id, "welcome"), sealed)

    # ---- pairing ----

    def approve(self, node: Node) -> None:
        self.pairing.approve(node)
        self._apply_consents(node)
        self._greet(node)

    def revoke(self, node: Node) -> None:
        self.pairing.revoke(node)
        node.connected = False
        self._apply_consents(node)
        if self.link:
            self._greet(node)  # so that it stops sending
            self._start(self.link.drop_stream(node.id))

    def _apply_consents(self, node: Node) -> None:
        self.mirrors.show_link(node)
        if Consent.WATCH not in node.consents and self._engine.lease.held():
            self.mirrors.forget(node)
            self._notices.node_settled(node, "unwatched")

    # ---- silence ----

    def _silent(self) -> list[tuple[Node, float]]:
        """While the link is down, nobody can tell who is silent."""
        now, nodes = self._engine.clock.now(), self.pairing if self.link else ()
        heard = ((node, node.record.heard_at) for node in nodes if not node.record.revoked)
        return [
            (node, at) for node, at in heard if at and now > max(at, self._since) + self._silence
        ]

    async def _mind_silences(self) -> None:
        while True:
            await asyncio.sleep(min(5, self._silence / BEATS))
            if self.problem and self._engine.clock.now() > self._since + self._silence:
                self._notices.broker_down(self.problem, self._since)
            overdue = self._silent()
            if (link := self.link) and any(node.connected for node, _ in overdue):
                for node, _ in overdue:  # it may be we who slept
                    self._greet(node, reply=True)
                answers, _ = await asyncio.gather(link.answers(ROLL_CALL), asyncio.sleep(ROLL_CALL))
                if not answers:  # it is the server that is silent
                    link.give_up()
                    continue
                overdue = [each for each in self._silent() if each in overdue]
            with self._engine.store.db.transaction():
                for node, since in overdue:
                    self._set_connected(node, False)
                    self._notices.node_silent(node, since)
