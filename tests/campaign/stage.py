"""The chats, the model, the machines and the plan's parts, set up in one folder."""

import time
from contextlib import AsyncExitStack

from campaign.ledger import Ledger
from campaign.machine import Machine
from campaign.model import NotingModel
from campaign.state_faults import unpack_release

LONG_ABSENCE = 300
LAG = 15  # by which a node's reports may trail, as in a partition


class Stage:
    def __init__(self, root, plan, codex_databases=()):
        self.root, self.plan, self.codex_databases = root, plan, codex_databases
        self.ledger = Ledger({str(chat.operator) for chat in plan.chats})
        self.main = Machine(self, "main", "run")
        self.machines, self.bot = [self.main], self.main.bot
        self.parts = [part(self) for part in plan.parts]  # one may add a machine
        self.waiting_for_calm = set()  # the long waits, while no further fault is to begin
        self.slept = 0  # the time that has passed for the world and not for the machines
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            self.model = stack.enter_context(NotingModel(self.ledger))
            self.chats = [await stack.enter_async_context(c(self.ledger)) for c in self.plan.chats]
            self.main.settings |= {"timezone": "UTC", "summary": {"at": []}}
            for chat in self.chats:
                chat.clock = lambda: time.time() + self.slept
                self.ledger.chats.append(chat.name)
                self.main.settings[chat.name] = chat.view.config(excerpts=True)
                self.main.env.update(chat.view.secrets())
            release = self.plan.release and unpack_release(self.plan.release, self.root)
            for machine in self.machines:
                machine.bot.release = release
                await machine.open(stack)
            for part in self.parts:
                await part.open(stack)
            for machine in self.machines:
                machine.configure()
                await stack.enter_async_context(machine.bot)
            for machine in self.machines:
                await machine.bot.attached()
            for part in self.parts:
                await part.begin()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *error):
        await self._stack.aclose()

    def pass_time(self, seconds):
        self.slept += seconds
        for machine in self.machines:
            machine.set_clock()
            for story in self.ledger.stories.values() if machine is not self.main else ():
                lately = story.machine == machine.name and story.ended_at > time.time() - LAG
                story.out_of_reach |= lately and seconds >= LONG_ABSENCE
