"""Agents at work, the sources through which the bot sees them, and the checks of their files."""

import asyncio
import sqlite3
from dataclasses import dataclass, replace
from uuid import UUID

from campaign.simulated.ledger import Check, Entry, Send
from campaign.simulated.machine import PROCESS

from threadwarden.adapters.agents import Agent, AgentUnavailable, NotDelivered
from threadwarden.adapters.agents.codex import agent as codex
from threadwarden.adapters.agents.hooks import agent as hooks
from threadwarden.adapters.agents.screens import agent as screens
from threadwarden.adapters.agents.transcripts import agent as transcripts
from threadwarden.adapters.problems import Problem
from threadwarden.adapters.waiting import at_most
from threadwarden.supervisor.model import observations as seen
from threadwarden.supervisor.model.enums import (
    Delivery,
    Failure,
    Sight,
    Source,
    TurnStatus,
    Verdict,
)
from threadwarden.supervisor.model.evidence import Baseline, Finding, Issue, Run, Verification

from harness import simulation

OFFERS = {
    Source.CODEX: codex.CAPABILITIES,
    Source.CLAUDE_CODE: hooks.CAPABILITIES,
    Source.TMUX: screens.CAPABILITIES,
    Source.TRANSCRIPT: transcripts.CAPABILITIES,
}
ENDINGS = [
    *[(TurnStatus.COMPLETED, "Done. All tests pass.", None)] * 5,
    (TurnStatus.COMPLETED, "Step one is in place. Shall I go on?", None),
    (TurnStatus.COMPLETED, "Which database should I use, Postgres or SQLite?", None),
    (TurnStatus.COMPLETED, "Done. I stubbed out the payment call.", None),
    (TurnStatus.FAILED, "Overloaded", Failure.SERVER),
    (TurnStatus.FAILED, "Too long", Failure.CONTEXT_WINDOW),
    (TurnStatus.INTERRUPTED, "", None),
    (TurnStatus.UNFINISHED, "", None),  # its process has died
]
ISSUES = {
    Verdict.FAILED: Issue.COMMAND_FAILED,
    Verdict.NEEDS_REVIEW: Issue.TEST_DELETED,
    Verdict.UNVERIFIED: Issue.TIMED_OUT,
}


@dataclass
class Story:
    """What really happened in one turn."""

    by_owner: bool
    began_at: float
    requests: int = 0
    signs_of_life: int = 0
    tree: int | None = None  # at its end
    paged: Entry | None = None  # for what stands now


class Thread(simulation.Thread):
    def __init__(self, night, name, source, cwd, grant):
        self.night, self.random, self.name, self.source = night, night.random, name, source
        super().__init__(self._new_id(), cwd)
        self.grant, self.stories, self.verdicts = grant, {}, {0: Verdict.FAILED}
        self.is_a_task, self._stirred = "/shop/" in cwd, asyncio.Event()

    def _new_id(self):
        """Only Codex's ids tell their age."""
        bits = self.random.getrandbits(62)
        if self.source is not Source.CODEX:
            return str(UUID(int=bits))
        return str(UUID(int=int(self.night.time.now() * 1000) << 80 | 7 << 76 | 2 << 62 | bits))

    new_turn_id = _new_id

    @property
    def story(self):
        return self.stories[self.turn.id]

    def _changed(self, *what):
        self.night.note("agent", self.name, self.turn.id, *what)
        self.night.stirred[self.source].set()
        self._stirred.set()

    def paged(self, entry):
        """Only a page for what stands now ends the owner's wait."""
        kind = entry.facts["kind"]
        if kind == "stalled" and entry.facts["detail"] != "aborted":
            entry.subject = self.stories[entry.turn].signs_of_life
        if self.turn is None:
            return
        if self.requests:
            fits = entry.subject == f"request:{min(self.requests)}"
        else:
            fits = (
                kind == "stalled" if self.running else kind not in ("approval", "stalled", "lost")
            )
        if fits and entry.turn == self.turn.id:
            self.story.paged = entry
            self._stirred.set()

    def start(self, by_owner):
        if self.turn is None or self.sight is not Sight.LIVE:
            self.sight = Sight.LIVE
            self.look()
        super().start(by_owner)
        self.stories[self.turn.id] = Story(by_owner, self.night.elapsed())
        self._changed("starts", by_owner)

    def look(self):
        """No adapter tells of an older look after a newer one."""
        self.news = [n for n in self.news if not isinstance(n, seen.Snapshot | seen.SightChanged)]
        super().look()

    def edit(self):
        super().edit()
        self.verdicts[self.tree] = self.random.choice([Verdict.VERIFIED] * 2 + list(Verdict))
        self.story.signs_of_life, self.story.paged = self.story.signs_of_life + 1, None
        self._changed("edits", self.verdicts[self.tree])

    def ask(self):
        super().ask()
        self.story.requests, self.story.paged = self.story.requests + 1, None
        self._changed("asks", self.asked)

    def close(self, key):
        super().close(key)
        self.story.signs_of_life, self.story.paged = self.story.signs_of_life + 1, None
        self._changed("closes", key)

    def end(self, status, words="", failure=None):
        super().end(status, words, failure)
        self.story.tree, self.story.paged = self.tree, None
        self._changed("ends", status, words)

    def lose_its_model(self):
        if not (self.running or self.is_a_task) and self.night.is_crowded:
            self.start(by_owner=True)
        if self.running:
            self.end(TurnStatus.FAILED, "Log in again", Failure.LOGIN)

    async def _until(self, condition, seconds=None):
        async with at_most(seconds):
            while not condition():
                self._stirred.clear()
                await self._stirred.wait()

    async def live(self):
        """Its owner mostly waits to be paged, so a lost page leaves it standing until morning."""
        await asyncio.sleep(self.random.uniform(0, 200))
        if self.is_a_task:
            self.night.people.queue(self.name)
        while True:
            if not (self.running or self.is_a_task) and self.night.faults.on:
                self.start(by_owner=True)
            await self._until(lambda: self.running)
            turn = self.turn
            await self._work(turn)
            if self.turn is turn and turn.status is not TurnStatus.INTERRUPTED:
                await self._owner_waits(lambda turn=turn: self.turn is not turn)
            await self._until(lambda: self.running, self.random.choice((1, 60, 400)))
            if not self.running and self.source is Source.CODEX and self.random.random() < 0.3:
                self.sight = Sight.UNLOADED
                self.news.append(seen.SightChanged(self.sight))
                self._changed("is unloaded")
                await self._until(lambda: self.running, self.random.choice((1, 400)))

    async def _owner_waits(self, over):
        patience = self.random.choice((None, None, None, 5, 40))
        await self._until(lambda: over() or self.story.paged, patience)

    async def _work(self, turn):
        def over():
            return turn.status is not TurnStatus.RUNNING

        for deed in self.random.choices(("edit", "ask", "hang"), (6, 4, 0.7), k=2):
            await self._until(over, self.random.choice((0.01, 2, 30)))
            if over():
                return
            if deed == "edit":
                self.edit()
            elif deed == "hang":
                await self._owner_waits(over)
                await self._until(over, self.random.choice((1, 400, 900)))
            else:
                self.ask()
                await self._owner_waits(lambda: not self.requests)
                await self._until(lambda: not self.requests, self.random.choice((1, 60, 200)))
                for key in list(self.requests):
                    self.close(key)
        await self._until(over, self.random.choice((0.01, 2, 30)))
        if not over():
            if self.is_a_task:
                self.edit()
            self.end(*self.random.choice(ENDINGS))


class Adapter(Agent):
    """As the real ones do, it reports in order, and looks again after anything that it missed."""

    def __init__(self, night, source, observer):
        self._night, self._source, self._observer = night, source, observer
        self._hits, self._random = night.faults.hits, night.random
        self._process, self._attached = PROCESS.get(), False

    def _threads(self):
        return [t for t in self._night.ledger.threads.values() if t.source is self._source]

    async def run(self):
        while True:
            pause = 1
            try:
                await self._follow()
                pause = self._random.choice((0.5, 3, 20, 120))
            except sqlite3.OperationalError as error:
                self._process.machine.failed("Following failed", error)
            self._attached = False
            self._night.ledger.gaps[self._source] += 1
            self._observer.detached(Problem("codex_down"))
            await asyncio.sleep(pause)

    async def _follow(self):
        began_at, stirred = self._night.time.now(), self._night.stirred[self._source]
        self._observer.offers(OFFERS[self._source])
        for thread in self._threads():
            await asyncio.sleep(0.01)
            self._look_afresh(thread)
        self._attached = True
        self._observer.caught_up(began_at)
        while True:
            stirred.clear()
            for thread in (thread for thread in self._threads() if thread.news):
                if self._hits("source is cut", self._source):
                    return
                if self._hits("events come late", thread.name):
                    await asyncio.sleep(self._random.choice((1, 10, 45)))
                if self._hits("events are missed", thread.name):
                    self._look_afresh(thread)
                elif self._hits("a look overtakes events", thread.name):
                    thread.look()
                self._tell(thread)
            await stirred.wait()

    def _look_afresh(self, thread):
        self._process.require_life()
        thread.news.clear()
        if thread.turn or self._observer.watch(thread.id):
            thread.look()
            self._tell(thread)

    def _tell(self, thread):
        self._process.require_life()
        news, thread.news = thread.news, []
        for each in news:
            if isinstance(each, seen.Snapshot) and not self._observer.wants(thread.id, thread.cwd):
                return
            if isinstance(each, seen.Snapshot) and self._source is not Source.CODEX:
                each = replace(each, write_ids=frozenset())
            for _ in range(1 + self._hits("event is repeated", thread.name)):
                self._observer.observe(thread.id, each)

    async def look(self, thread_id):
        if not self._attached:
            raise AgentUnavailable
        for thread in (thread for thread in self._threads() if thread.id == thread_id):
            thread.look()
            self._tell(thread)

    async def start_thread(self, cwd, repository):
        self._process.require_life()
        if not self._attached:
            raise AgentUnavailable
        thread = self._night.ledger.threads[cwd.rpartition("/")[2]]
        assert thread.turn is None, f"{thread.name} got a second thread"
        thread.id, thread.cwd = thread.new_turn_id(), cwd
        return thread.id

    async def send(self, watch, write, text):
        night, hits, caller = self._night, self._hits, write.caller
        self._process.may_die("before a send")
        thread = next(thread for thread in self._threads() if thread.id == watch.thread_id)
        approves = write.answer.request.text if write.answer and write.answer.approve else None
        who = caller.channel, caller.user, caller.message
        send = Send(
            night.elapsed(), thread.name, write.id, write.action, write.sent_as, *who, approves
        )
        night.ledger.sends.append(send)
        night.note("send", send, text)
        if hits("send is slow"):
            await asyncio.sleep(self._random.choice((1, 8, 25)))
            self._process.require_life()
        if not self._attached or hits("send is refused"):
            raise NotDelivered("host_refused")
        if hits("send is lost"):
            raise AgentUnavailable
        thread.take(write)
        send.taken = True
        night.stirred[self._source].set()
        self._process.may_die("after a send")
        if hits("send arrives unanswered"):
            raise AgentUnavailable
        return Delivery.ACCEPTED if self._source is Source.CODEX else Delivery.DELIVERED


class Verifier:
    """Each tree has its true verdict, which a run takes some time to find."""

    def __init__(self, night):
        self._night, self._process = night, PROCESS.get()

    def _thread(self, cwd):
        return self._night.ledger.threads.get(str(cwd).rpartition("/")[2])

    async def root(self, cwd):
        return cwd

    async def tree(self, cwd):
        return f"tree-{thread.tree if (thread := self._thread(cwd)) else 0}"

    async def baseline(self, cwd):
        return Baseline(await self.tree(cwd), None, self._night.time.now())

    async def without_uncommitted(self, cwd, baseline, since):
        return replace(baseline, tree="tree-0", late=True)

    async def changed_since(self, cwd, tree):
        return await self.tree(cwd), []

    async def changes(self, cwd, tree):
        return await self.changed_since(cwd, tree)

    async def verify(self, cwd, checks, baseline, accepted=None):
        night, thread = self._night, self._thread(cwd)
        tree, seconds = thread.tree, night.random.choice((1, 20, 90))
        await asyncio.sleep(seconds)
        self._process.require_life()
        verdict = thread.verdicts[tree] if tree == thread.tree else Verdict.UNVERIFIED
        issue = ISSUES.get(verdict) if tree == thread.tree else Issue.TREE_CHANGED
        night.ledger.checks.append(Check(night.elapsed(), thread.name, tree, verdict))
        night.note("check", thread.name, tree, verdict)
        run = Run("pytest", int(verdict is Verdict.FAILED), seconds)
        findings = (Finding(issue, f"test_{tree}"),) if issue else ()
        return Verification(verdict, f"tree-{tree}", runs=(run,), findings=findings)

    async def nothing(self, *_):
        return None

    prepare = prune = patch = forget = nothing
