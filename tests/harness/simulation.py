"""The real engine, store, pager, jobs and commands, between a make-believe agent and chat.

Time is simulated: the event loop jumps to its next timer instead of waiting for it.
"""

import asyncio
import selectors
from dataclasses import dataclass, field, replace

from threadwarden.adapters.agents import Agent, AgentUnavailable, NotDelivered
from threadwarden.adapters.agents.table import LOCAL, Adapter
from threadwarden.adapters.chats import Chat
from threadwarden.adapters.problems import Problem
from threadwarden.adapters.store.lease import Lease
from threadwarden.adapters.store.state import Store
from threadwarden.bot.commands.context import Bot
from threadwarden.bot.engine.contract_jobs import ContractJobs
from threadwarden.bot.engine.engine import Engine, Listener
from threadwarden.bot.engine.links import AgentLink
from threadwarden.bot.paging.pager import Pager
from threadwarden.supervisor.model import observations as seen
from threadwarden.supervisor.model.commands import Skill
from threadwarden.supervisor.model.enums import (
    Action,
    Capability,
    Delivery,
    Failure,
    Sight,
    Source,
    TurnStatus,
    Verdict,
)
from threadwarden.supervisor.model.evidence import Baseline, Finding, Issue, Run, Verification
from threadwarden.supervisor.model.requests import Request, RequestKind

THREAD, FOLDER = "thread", "/shop"
CHAT = Chat()
CHAT.name, CHAT.excerpts, CHAT.command_prefix = "chat", True, "/"
NOON = 1_800_014_400
CHECKS_TAKE = 20


class _NeverWaits(selectors.SelectSelector):
    def __init__(self, on_turn):
        super().__init__()
        self.elapsed, self._on_turn = 0.0, on_turn

    def select(self, timeout=None):
        if self._on_turn():
            return []
        assert timeout is not None, "nothing is left that could wake the loop"
        self.elapsed += max(timeout, 1e-6)  # or a timer that rings early would do so for ever
        return []


class Time:
    """Serves as the bot's clock. `slept` passes on the wall alone, as with a closed laptop."""

    def __init__(self, on_turn=lambda: False):
        """`on_turn` is called between the loop's turns, and says whether it gave the loop work."""
        selector = _NeverWaits(on_turn)
        self.loop, self.slept = asyncio.SelectorEventLoop(selector), 0
        self.loop.time = lambda: selector.elapsed
        self.loop._clock_resolution = 1e-6  # coarser than a float's rounding of our dates

    def now(self):
        return round(NOON + self.loop.time() + self.slept + 1e-3, 3)


@dataclass
class Turn:
    id: str
    prompt: str | None  # a person's
    status: TurnStatus = TurnStatus.RUNNING
    words: str = ""
    failure: Failure | None = None
    acted: bool = False

    def report(self):
        return seen.TurnReport(
            self.id,
            self.status,
            failure=self.failure,
            last_words=self.words,
            person_messages=(self.prompt,) if self.prompt else (),
            acted=self.acted,
            abandoned=self.status is TurnStatus.UNFINISHED,
        )


@dataclass
class Thread:
    """What is really so. Each change leaves `news`, which may or may not reach the bot."""

    id: str = THREAD
    cwd: str = FOLDER
    sight: Sight = Sight.LIVE
    turn: Turn | None = None
    turns: int = 0
    asked: int = 0
    requests: dict[str, Request] = field(default_factory=dict)
    tree: int = 0
    read: set[str] = field(default_factory=set)  # the ids of writes
    news: list[seen.Observation] = field(default_factory=list)

    @property
    def running(self):
        return self.turn is not None and self.turn.status is TurnStatus.RUNNING

    def new_turn_id(self):
        return f"turn-{self.turns}"

    def start(self, by_owner):
        self.turns += 1
        self.turn = Turn(self.new_turn_id(), f"prompt-{self.turns}" if by_owner else None)
        self.news.append(seen.TurnStarted(self.turn.id))
        if self.turn.prompt:
            self.news.append(seen.PersonSpoke(self.turn.prompt))

    def edit(self):
        self.tree, self.turn.acted = self.tree + 1, True
        self.news.append(seen.Activity(seen.Doing.WROTE))

    def ask(self):
        self.asked += 1
        key = f"request-{self.asked}"
        self.requests[key] = Request(key, RequestKind.COMMAND, self.id, f"rm {key}")
        # No adapter tells of a request before its turn: that of the hooks infers a missed start.
        self.news += [seen.TurnStarted(self.turn.id), seen.RequestOpened(self.requests[key])]

    def close(self, key):
        del self.requests[key]
        self.news.append(seen.RequestClosed(key))

    def end(self, status, words="", failure=None):
        self.turn.status, self.turn.words, self.turn.failure = status, words, failure
        self.news.append(seen.TurnEnded(self.turn.report()))
        for key in list(self.requests):
            self.close(key)

    def take(self, write):
        """As Codex does: a write is for one turn, and is refused once that has moved on."""
        if write.sent_as is Action.ABORT:
            if self.running and self.turn.id != write.turn and self.turn.prompt:
                raise NotDelivered("overtaken")
            if self.running:
                self.end(TurnStatus.INTERRUPTED)
        elif write.sent_as is Action.ANSWER:
            if write.answer.request.key not in self.requests:
                raise NotDelivered("overtaken")
            self.close(write.answer.request.key)
        elif write.turn != (self.turn and self.turn.id):
            raise NotDelivered("overtaken")
        elif (write.sent_as is Action.STEER) != self.running:
            raise NotDelivered("turn_ended")
        elif not self.running:
            self.start(by_owner=False)
        self.read.add(write.id)
        self.news.append(seen.WriteSettled(write.id, Delivery.DELIVERED))

    def look(self):
        """As the Codex adapter does it: the snapshot overtakes the news of its own turn alone."""
        report = self.turn and self.turn.report()
        ended = [each.turn.id for each in self.news if isinstance(each, seen.TurnEnded)]
        behind = any(turn_id != self.turn.id for turn_id in ended)
        self.news.insert(
            len(self.news) if behind else 0,
            seen.Snapshot(self.sight, self.cwd, None, report, frozenset(self.read)),
        )
        self.news += map(seen.RequestOpened, self.requests.values())
        self.news.append(seen.RequestsListed(self.id, frozenset(self.requests)))


class Checks:
    """Stands where the verifier does, and keeps a record of every run that came to its end."""

    def __init__(self, thread):
        self.thread, self.outcome, self.receipts = thread, Verdict.VERIFIED, []

    async def root(self, cwd):
        return cwd

    async def tree(self, cwd):
        return f"tree-{self.thread.tree}"

    async def baseline(self, cwd):
        return Baseline(await self.tree(cwd), None, NOON)

    async def without_uncommitted(self, cwd, baseline, since):
        return replace(baseline, late=True)

    async def changed_since(self, cwd, tree):
        return await self.tree(cwd), []

    async def verify(self, cwd, checks, baseline, accepted):
        tree, verdict = await self.tree(cwd), self.outcome
        await asyncio.sleep(CHECKS_TAKE)
        issue = {
            Verdict.FAILED: (Issue.COMMAND_FAILED, Issue.NO_PROOF),
            Verdict.NEEDS_REVIEW: (Issue.TEST_DELETED, Issue.OLD_FAILURES),
            Verdict.UNVERIFIED: (Issue.TIMED_OUT, Issue.NO_CHANGE),
        }.get(verdict, (None, None))[self.thread.tree % 2]
        if tree != await self.tree(cwd):
            verdict, issue = Verdict.UNVERIFIED, Issue.TREE_CHANGED
        run = Run("pytest", int(verdict is Verdict.FAILED), CHECKS_TAKE)
        findings = (Finding(issue, f"test_{tree}"),) if issue else ()
        self.receipts.append(Verification(verdict, tree, runs=(run,), findings=findings))
        return self.receipts[-1]


class _Effects(Listener):
    def __init__(self, tell):
        self._tell = tell

    def on_change(self, step):
        for effect in step.effects:
            self._tell(step, effect)


class _Adapter(Agent):
    def __init__(self, simulation):
        self.simulation = simulation

    async def send(self, watch, write, text):
        simulation = self.simulation
        fate, simulation.next_send = simulation.next_send, "arrives"
        simulation.on_send(write)
        if fate == "is refused":
            raise NotDelivered("host_refused")
        if not fate.startswith("is lost"):
            simulation.thread.take(write)
        if fate.endswith("as we crash"):
            simulation.crashing = True
            await asyncio.Event().wait()
        if fate != "arrives":
            raise AgentUnavailable
        asyncio.get_running_loop().call_soon(simulation.tell)
        return Delivery.ACCEPTED

    async def look(self, thread_id):
        self.simulation.look()

    async def skills(self, cwd):
        return [Skill("debugging", "/skills/debugging/SKILL.md", "Find the cause")]


class Simulation:
    def __init__(self, folder, policy, capabilities=frozenset(Capability), source=Source.CODEX):
        self.time, self.thread = Time(), Thread()
        self.checks = Checks(self.thread)
        self.policy, self.capabilities, self.source = policy, capabilities, source
        self.store, self.lease = Store(folder / "state.db"), Lease(folder)
        self.store.db.execute("PRAGMA synchronous = OFF")
        self.next_send, self.connected, self.crashing = "arrives", False, False
        self.on_send = self.on_effect = self.on_telling = lambda *facts: None
        self.failures = []
        self.time.loop.set_exception_handler(lambda _, context: self.failures.append(context))

    def run(self, act=lambda: None, seconds=1):
        """Call `act` on the loop, await its result if need be, and let some time pass."""

        async def acting():
            result = act()
            task = asyncio.ensure_future(result) if asyncio.iscoroutine(result) else None
            await asyncio.sleep(seconds)
            while self.crashing:
                await self.restart()
                await asyncio.sleep(1)
            return task.result() if task and not task.cancelled() else None

        result = self.time.loop.run_until_complete(acting())
        assert not self.failures
        return result

    def start(self):
        self.lease.acquire()
        self.engine = engine = Engine(self.store, self.policy, self.time, self.lease)
        self.host = AgentLink(engine, Adapter(self.source, lambda _: _Adapter(self), LOCAL, False))
        self.contract_jobs = ContractJobs(engine, self.checks, None, [LOCAL])
        pager, hosts = Pager(engine, [CHAT]), {self.host.link: self.host}
        self.bot = Bot(engine, pager, None, None, hosts, self.contract_jobs)
        engine.listeners = [_Effects(self.on_effect), pager, self.host, self.contract_jobs]
        self.connect()

    async def stop(self):
        """As a kill: nothing under way gets to finish."""
        self.engine.stop()
        self.connected = self.crashing = False
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        self.lease.release()

    async def restart(self):
        await self.stop()
        self.start()

    def close(self):
        self.time.loop.run_until_complete(self.stop())
        self.time.loop.close()
        self.store.db.close()

    def connect(self):
        self.thread.news.clear()
        self.connected = True
        self.host.offers(self.capabilities)
        self.look()
        self.host.caught_up(self.time.now())

    def disconnect(self):
        self.connected = False
        self.host.detached(Problem("codex_down"))

    def look(self):
        self.thread.look()
        self.tell()

    def tell(self, times=1):
        news, self.thread.news = self.thread.news, []
        for observation in news if self.connected else ():
            for _ in range(times):
                self.on_telling(observation)
                self.host.observe(THREAD, observation)

    def read_chat(self):
        """The messages that have been queued since the last call."""
        outbox = self.store.outbox
        queued = [row for row in outbox.work(CHAT.name) if row.state == "queued"]
        for row in queued:
            outbox.sent([row], str(row.id))
        return queued
