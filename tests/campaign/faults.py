"""What goes wrong on one machine. Each fault returns whether it really hit."""

import asyncio
import os
import signal
from functools import partial

from campaign.chat_faults import ChatFaults
from campaign.state_faults import StateFaults
from campaign.trap import TRAP_PATIENCE, drop


class MachineFaults:
    def __init__(self, machine, rng):
        self._machine, self._stage, self._rng, self._bot = machine, machine.stage, rng, machine.bot
        self._chats, self._has_chats = ChatFaults(self._stage, rng), machine is self._stage.main
        tap, post, write = machine.tap, self._chats.around_a_page, self._around_a_write
        state = StateFaults(machine, rng)
        around_codex = {
            "kill -9 between reserve and send": partial(write, tap.before_write, self._kill),
            "kill -9 between send and record": partial(write, tap.after_write, self._kill),
            "Codex restart": self._restart_codex,
            "link to Codex cut": self._cut_link,
            "link cut before a write arrives": partial(write, tap.before_write, drop),
            "link cut after a write arrives": partial(write, tap.after_write, drop),
            "Codex replies slowly and out of order": self._slow_codex,
            "full disk between send and record": partial(
                self._full_disk, partial(write, tap.after_write, self._fill)
            ),
        }
        faults = {
            "kill -9 at a random moment": self._kill_any_time,
            "full disk": partial(self._full_disk, self._until_it_writes),
            "sleep": self._sleep,
            "clock set back": self._set_back,
            "restore": state.restore,
            "damaged state, then restore": state.damage,
        }
        if any(part.on_codex and part.machine is machine for part in self._stage.parts):
            faults |= around_codex
        around_a_page = {
            "kill -9 before a page arrives": partial(post, "before_page", self._kill),
            "kill -9 between post and record": partial(post, "after_page", self._kill),
            "full disk between post and record": partial(
                self._full_disk, partial(post, "after_page", self._fill)
            ),
        }
        on_a_node = {f"node: {name}": fault for name, fault in faults.items()}
        self.by_name = faults | around_a_page if self._has_chats else on_a_node

    async def _pause(self, least, most):
        await asyncio.sleep(self._rng.uniform(least, most))

    async def _around_a_write(self, trap, strike):
        return await trap.catch(strike, TRAP_PATIENCE)

    # ---- the bot ----

    def _kill(self):
        for chat in self._stage.chats if self._has_chats else ():
            chat.doubt()
        return self._bot.kill()

    async def _kill_any_time(self):
        await self._pause(0, 0.5)
        hit = self._kill()
        if self._rng.random() < 0.25:  # and again, while it starts or catches up
            await self._pause(0.3, 2)
            self._kill()
        return hit

    def _fill(self):
        self._bot.fill_disk()

    async def _until_it_writes(self):
        """A turn that begins or ends is something that the bot has to store."""
        self._fill()
        stories = [*self._machine.playing]
        before = sum(len(story.plays) for story in stories)
        await self._pause(0.5, 1)
        return sum(len(story.plays) for story in stories) > before

    async def _full_disk(self, begin):
        try:
            hit = await begin()
            await self._pause(0.2, 1.5 if hit else 0.2)
            if hit and self._rng.random() < 0.25:
                self._stage.pass_time(self._rng.uniform(60, 200))
                await self._pause(0.1, 0.5)
        finally:
            self._bot.fill_disk(False)
        return hit

    # ---- time ----

    async def _sleep(self):
        """The bot and Codex stand still, and wake to a later hour and to dead connections."""
        codex = self._machine.codex.process.pid
        hit = self._bot.signal(signal.SIGSTOP)
        os.killpg(codex, signal.SIGSTOP)
        try:
            await self._pause(0.1, 0.5)
            self._stage.pass_time(self._rng.choice([60, 900, 8 * 3600]))
            if self._has_chats:
                await self._chats.outage(0)
        finally:
            os.killpg(codex, signal.SIGCONT)
            self._bot.signal(signal.SIGCONT)
        return hit

    async def _set_back(self):
        """Only the bot's clock. It stays wrong, so no jump forward can release what is stuck."""
        self._machine.clock_error -= self._rng.choice([30, 3600])
        self._machine.set_clock()
        return True

    # ---- Codex ----

    async def _restart_codex(self):
        await self._machine.kill_codex()
        await self._pause(0, 0.5)
        await self._machine.start_codex()
        return True

    async def _cut_link(self):
        return self._machine.tap.cut()

    async def _slow_codex(self):
        tap, before = self._machine.tap, self._machine.tap.delayed
        tap.delay = lambda: self._rng.choice([0, self._rng.uniform(0, 1)])
        await self._pause(0.5, 2)
        tap.delay = None
        return tap.delayed > before
