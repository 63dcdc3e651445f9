"""One night: faults hit until there were enough, and then the bot gets a calm hour."""

import asyncio
import hashlib
import logging
import random
import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from sqlite3 import connect
from unittest.mock import AsyncMock, patch

from campaign.checker import Findings
from campaign.simulated import checker
from campaign.simulated.agents import OFFERS, Adapter, Thread, Verifier
from campaign.simulated.chats import Client, Service
from campaign.simulated.faults import Faults
from campaign.simulated.ledger import Ledger
from campaign.simulated.machine import Connection, Machine
from campaign.simulated.people import People
from campaign.simulated.sabotage import SABOTAGE
from campaign.simulated.tasks import Worktrees

from threadwarden.adapters.agents import table
from threadwarden.bot.engine.links import AgentLink
from threadwarden.supervisor.model.enums import Source

from harness import simulation

FAULTS_A_NIGHT = 150
THREADS, CROWD = 12, 26  # a crowd that fails at once is counted in a digest
CALM = 3600
GRANTS = {
    "ample": {"steer": 3, "abort": 2, "continue": 5, "answer": 9, "approve-handoff": 2},
    "meagre": {"steer": 1, "continue": 1, "answer": 1},
    "plain": {"steer": 2, "abort": 1, "continue": 2, "answer": 3},
    "watched": {},
    "shop": {"start": 9, "promote": 1, "steer": 1, "abort": 1, "continue": 3, "answer": 3},
}
CONTRACTS = ("ample", "meagre", "shop")


class Time(simulation.Time):
    wrong_by = 0

    def true(self):
        return simulation.NOON + self.loop.time() + self.slept

    def now(self):
        return self.true() + self.wrong_by


class Night:
    def __init__(self, seed, folder, digest, aloud, kinds):
        self.random, self._digest, self.aloud = random.Random(seed), digest, aloud
        self.is_crowded = self.random.random() < 0.12 and not kinds
        self.ledger, self.faults, self.people = Ledger(), Faults(self, kinds), People(self)
        self.has_tasks = self.random.random() < 0.3 and not (kinds or self.is_crowded)
        self.stirred = defaultdict(asyncio.Event)  # by source: one of its threads has news
        self.machine = Machine(self, folder, self._config(folder))
        self.time = Time(self.machine.between_turns)
        self.elapsed = self.time.loop.time
        names = self.random.sample(checker.CHATS, self.random.choice((2, 3)))
        self.chats = [Service(self, name) for name in names]

    def _config(self, folder):
        choice = self.random.choice
        text = f"""
            state_dir = "{folder}/state"
            timezone = "UTC"
            queue.parallel = 3
            history.keep = "7d"
            paging.after = "{choice(("0s", "30s"))}"
            paging.stall = "3m"
            watchdog.on_exhausted = "{choice(("notify", "abort"))}"
        """
        for rule, grant in GRANTS.items():
            text += f"""
                [[watch]]
                cwd = "/simulated/{rule}"
                expires = "{checker.GRANTS_LAST}s"
                allow = {{ {", ".join(f"{action} = {count}" for action, count in grant.items())} }}
                {'contract.verify = "pytest"' * (rule in CONTRACTS)}
                {'name = "shop"' * (rule == "shop")}
            """
        return text

    def note(self, *facts):
        line = f"{self.elapsed():10.3f} {' '.join(map(str, facts))}"
        self._digest.update(line.encode())
        if self.aloud:
            print(line)

    def _links(self, config, engine, *_):
        adapters = (table.Adapter(source, partial(Adapter, self, source)) for source in OFFERS)
        return {link.link: link for link in (AgentLink(engine, each) for each in adapters)}

    def _surroundings(self):
        """All that is not the bot's own: time, chance, the disk, and the far side of an adapter."""
        ids, bot = random.Random(self.random.random()), "threadwarden.bot"
        return {
            "time.time": self.time.now,
            "time.monotonic": self.elapsed,
            "secrets.token_hex": lambda size: ids.randbytes(size).hex(),
            "sqlite3.connect": partial(connect, factory=Connection),
            f"{bot}.paging.schedule.Timer.set": _set_timer,
            f"{bot}.engine.stall_jobs.is_busy": AsyncMock(return_value=False),
            f"{bot}.engine.agents.links": self._links,
            f"{bot}.daemon.parts.chats": lambda *_: [Client(chat) for chat in self.chats],
            f"{bot}.daemon.parts.verifier": lambda *_: Verifier(self),
            f"{bot}.daemon.parts.worktrees": lambda _, verifier: Worktrees(self, verifier),
        }

    def run(self, faults):
        loop, machine, log = self.time.loop, self.machine, logging.getLogger("threadwarden")
        loop.set_task_factory(machine.make_task)
        loop.set_exception_handler(
            lambda _, context: machine.failed(context["message"], context.get("exception"))
        )
        with ExitStack() as stack:
            stack.callback(loop.close)
            for name, stand_in in self._surroundings().items():
                stack.enter_context(patch(name, stand_in))
            stack.enter_context(patch.multiple(log, handlers=[machine], propagate=False))
            loop.run_until_complete(self._pass(faults))
        return checker.check(self.ledger, [chat.name for chat in self.chats])

    async def _pass(self, faults):
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self.machine.keep_running())]
            await asyncio.sleep(1)  # what has ended before the bot first attaches is no news
            self.faults.on = True
            for number in range(CROWD if self.is_crowded else THREADS):
                name, rule = f"n{number}", self.random.choice([*GRANTS, *CONTRACTS])
                source = self.random.choice([Source.CODEX] * (1 + 30 * self.is_crowded) + [*OFFERS])
                if self.has_tasks and (rule == "shop" or number % 2):
                    rule, source = "shop", Source.CODEX
                elif rule == "shop":
                    rule = "ample"
                thread = Thread(self, name, source, f"/simulated/{rule}/{name}", GRANTS[rule])
                self.ledger.threads[name] = thread
                tasks.append(group.create_task(thread.live()))
            while self.faults.hit.total() < faults and self.elapsed() < 3 * CALM:
                await asyncio.sleep(self.random.uniform(0, 120))
                self.machine.meddle()
                if self.faults.hits("model outage"):
                    for thread in self.ledger.threads.values():
                        thread.lose_its_model()
            self.faults.on = False
            self.note("calm")
            await asyncio.sleep(2 * CALM - min(0, self.time.wrong_by))
            for task in tasks:
                task.cancel()


def _set_timer(timer, seconds):
    """APScheduler reads a clock that cannot be simulated."""
    if timer._job:
        timer._job.cancel()
    ring = asyncio.get_running_loop().call_later
    timer._job = ring(seconds, lambda: asyncio.ensure_future(timer._ring()))


@dataclass
class Outcome:
    faults: Counter[str] = field(default_factory=Counter)
    findings: Findings = field(default_factory=Findings)
    digest: object = field(default_factory=hashlib.sha256)  # of all that happened, and when


def run(seed, faults, *, only_night=None, sabotage=None, kinds=(), on_night=lambda *_: None):
    """Plays nights until so many faults have hit. `only_night` replays one, aloud.

    With `kinds`, only those faults hit, and often.
    """
    outcome, number, aloud = Outcome(), only_night or 1, bool(only_night)
    with ExitStack() as stack:
        if sabotage:
            name, broken, *_ = SABOTAGE[sabotage]
            stack.enter_context(patch(f"threadwarden.{name}", broken))
        while outcome.faults.total() < faults:
            with tempfile.TemporaryDirectory(prefix="night-") as folder:
                night = Night(f"{seed}/{number}", Path(folder), outcome.digest, aloud, kinds)
                found = night.run(min(faults, FAULTS_A_NIGHT))
            outcome.faults += night.faults.hit
            outcome.findings.counts += found.counts + Counter(nights=1)
            outcome.findings.violations += [
                (p, f"night {number}, {w}") for p, w in found.violations
            ]
            on_night(number, found)
            if only_night:
                break
            number += 1
    return outcome
