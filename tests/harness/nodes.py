"""A node with no agent: its own store, rules and link, and threads that are moved by hand."""

import asyncio
import secrets
import shutil
from contextlib import suppress

from threadwarden.adapters.agents.table import LOCAL
from threadwarden.adapters.store.lease import Lease
from threadwarden.bot.commands.context import Bot
from threadwarden.bot.config.load import load_config
from threadwarden.bot.config.secrets import Secrets
from threadwarden.bot.daemon import parts
from threadwarden.bot.engine import agents
from threadwarden.bot.engine.changes import Changes
from threadwarden.bot.engine.engine import Engine, LinkState
from threadwarden.bot.engine.state import open_store
from threadwarden.bot.paging.pager import Pager
from threadwarden.supervisor.model.enums import Capability, Failure, Source, TurnStatus
from threadwarden.supervisor.model.requests import Request, RequestKind
from threadwarden.supervisor.model.watch import Turn

from harness.world import SkippingClock

RULE = '\n[[watch]]\ncwd = "/code/shop"\nallow = { answer = 20, abort = 3, steer = 5 }\n'


class BareNode:
    def __init__(self, bundle, folder):
        shutil.copytree(bundle, folder)
        self.config_file, self.state_dir = folder / "config.toml", folder / "state"
        text = self.config_file.read_text().replace("= false", "= true")
        self.config_file.write_text(f'state_dir = "{self.state_dir}"\n{text}{RULE}')
        self.clock, self.engine, self._job = SkippingClock(), None, None

    def open(self):
        """Its threads can be moved from now on, but it does not dial out."""
        config = load_config(str(self.config_file))
        tokens, store = Secrets(config.env_file), open_store(config)
        self.engine = engine = Engine(store, config.policy, self.clock, Lease(self.state_dir))
        engine.lease.acquire()
        engine.link_states[LOCAL] = LinkState(frozenset(Capability), attached=True)
        self.bot = Bot(engine, Pager(engine, []), agents.catalog(config, tokens), Changes(engine))
        self.link = parts.node(config, tokens, self.bot)
        engine.listeners = [self.link.reports]

    def start(self):
        if self.engine is None:
            self.open()
        self._job = asyncio.create_task(self.link.run())

    async def stop(self, leave=True):
        if leave and self._job:
            await self.link.leave()
        while self._job and self._job.cancel():
            await asyncio.wait([self._job], timeout=1)
        with suppress(AttributeError):  # it was not open
            self.engine.stop()
            self.engine.store.db.close()
            self.engine.lease.release()
        self.engine = self._job = None

    @property
    def trouble(self):
        problem = self.link.problem
        return problem and problem.name

    def thread(self, title):
        """At work. Returns its handle on the node."""
        engine = self.engine
        with engine.store.db.transaction():
            watch = engine.create(LOCAL, Source.CODEX, secrets.token_hex(18), "/code/shop")
            with engine.step(watch) as step:
                watch.title, watch.turn = title, Turn(secrets.token_hex(18))
                watch.progress.timed_from = watch.progress.last_activity_at = step.now
        return watch.handle

    def step(self, handle):
        return self.engine.step(self.engine.watches[handle])

    def ask(self, handle, command):
        with self.step(handle) as step:
            key, watch = secrets.token_hex(8), step.watch
            watch.requests[key] = Request(key, RequestKind.COMMAND, watch.thread_id, command)

    def fail(self, handle):
        """As in an outage of the model."""
        with self.step(handle) as step:
            turn = step.watch.turn
            turn.status, turn.failure, turn.ended_at = TurnStatus.FAILED, Failure.SERVER, step.now

    def answer_at_keyboard(self, handle):
        with self.step(handle) as step:
            step.watch.requests.clear()

    def work(self, handle):
        """A change that is reported, and pages nobody."""
        with self.step(handle) as step:
            step.watch.progress.writes += 1
            step.watch.progress.last_productive_at = step.now
