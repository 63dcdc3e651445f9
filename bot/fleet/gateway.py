"""The gateway's end of the link: who is there, and what each node is told."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from ...adapters.fleet import subjects
from ...adapters.fleet.link import Link, LinkDown, Received, connected
from ...adapters.fleet.messages import PROTOCOL, Consent, Hello, Paging, Welcome
from ...adapters.problems import Problem
from ...supervisor.vocabulary import Source
from ..config.fleet import FLEET_KEY
from ..config.load import Config
from ..config.secrets import Secrets
from ..engine import Engine
from ..paging.pager import Pager
from ..paging.schedule import SUMMARISED, period_start
from .broker import broker_of, stay_connected
from .intake import Intake
from .mirrors import Mirrors, own_page_id
from .notices import Notices
from .pairing import Node, Pairing

log = logging.getLogger(__name__)

BEATS = 4  # in the time after which a node counts as silent
ROLL_CALL = 2  # seconds that a node has to answer when it is asked outright


class Gateway:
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

    async def run(self) -> None:
        self._engine.announcers[:] = [self._greet_all]
        for node in self.pairing:
            self._apply_consents(node)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._mind_silences())
            await stay_connected(self._broker, self._attend, self._lost)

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
        names = {
            "nodes_offline": [n.id for n in self.pairing if n.consents and not n.connected],
            "nodes_pending": [n.id for n in self.pairing if n.pending],
            "nodes_outdated": [n.id for n in self.pairing if n.outdated],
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
        for node in self.pairing:
            node.has_stream = False
            self._set_connected(node, False)
        self.ready.set()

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
        if self.pairing.get(node_id) is None:
            self.pairing.reload()
        if (node := self.pairing.get(node_id)) is None:
            return
        try:
            hello = Hello.from_node(node.seal.open("hello", received.data) or b"")
        except (ValueError, RecursionError):
            log.warning("%s: a heartbeat is malformed or not its own; dropped", node.host_id)
            return
        node.outdated = hello.protocol != PROTOCOL
        if node.outdated:
            return
        node.record.heard_at = self._engine.clock.now()
        node.clock_ahead = hello.at - time.monotonic()
        self._set_connected(node, not hello.leaving)
        if self.pairing.hear(node, hello):
            self._apply_consents(node)
            if node.pending:
                self._notices.asks(node)
        if not hello.leaving:
            self._notices.node_settled(node, "found")
            self._greet(node, resend=self._is_stuck(node, hello))

    def _is_stuck(self, node: Node, hello: Hello) -> bool:
        """What it had sent by its last hello has still not come."""
        sent, applied = hello.sent, node.applied
        behind = (sent.epoch, sent.number) > (applied.epoch, applied.number) and sent.number > 0
        stuck = behind and node.behind_at == applied
        node.behind_at = applied if behind and not stuck else None
        node.has_stream &= not stuck
        return stuck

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
        summarised = engine.store.db.get(SUMMARISED) or {}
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
            desk=engine.desk,
            summary_at=period_start(engine),
            summarised=tuple(own_page_id(node, page) for page in summarised.get(node.host_id, ())),
            resend=resend,
            reply=reply,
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
            if any(node.connected for node, _ in overdue):
                for node, _ in overdue:  # it may be we who slept
                    self._greet(node, reply=True)
                await asyncio.sleep(ROLL_CALL)
                overdue = [each for each in self._silent() if each in overdue]
            with self._engine.store.db.transaction():
                for node, since in overdue:
                    self._set_connected(node, False)
                    self._notices.node_silent(node, since)
