"""What goes wrong. Each fault returns whether it really hit; one that missed is not counted."""

import asyncio
import os
import signal
from functools import partial

from standins.service import LATE

TRAP_PATIENCE = 6


class Faults:
    def __init__(self, stage, rng):
        self._stage, self._rng, self._bot = stage, rng, stage.bot
        self._clock_error = 0
        tap, post, write = stage.tap, self._around_a_page, self._around_a_write
        # These strike one at a time, since most need a bot that is up.
        self.of_the_machine = {
            "kill -9 at a random moment": self._kill_any_time,
            "kill -9 between reserve and send": partial(write, tap.before_write, self._kill),
            "kill -9 between send and record": partial(write, tap.after_write, self._kill),
            "kill -9 before a page arrives": partial(post, "before_page", self._kill),
            "kill -9 between post and record": partial(post, "after_page", self._kill),
            "Codex restart": self._restart_codex,
            "link to Codex cut": self._cut_link,
            "link cut before a write arrives": partial(write, tap.before_write, _drop),
            "link cut after a write arrives": partial(write, tap.after_write, _drop),
            "full disk": partial(self._full_disk, self._until_it_writes),
            "full disk between send and record": partial(
                self._full_disk, partial(write, tap.after_write, self._fill)
            ),
            "full disk between post and record": partial(
                self._full_disk, partial(post, "after_page", self._fill)
            ),
            "sleep": self._sleep,
            "clock set back": self._set_back,
        }
        self.of_a_chat = {
            "chat 429": partial(self._refuse, "429"),
            "chat 5xx": partial(self._refuse, "500"),
            "chat stores, then 5xx": self._store_and_fail,
            "chat drops a page before taking it": partial(post, "before_page", _drop),
            "chat drops a page after taking it": partial(post, "after_page", _drop),
            "chat outage": self._outage,
        }

    async def _pause(self, least, most):
        await asyncio.sleep(self._rng.uniform(least, most))

    def _chat(self):
        return self._rng.choice(self._stage.chats)

    async def _around_a_page(self, moment, strike):
        return await getattr(self._chat(), moment).catch(strike, TRAP_PATIENCE)

    async def _around_a_write(self, trap, strike):
        return await trap.catch(strike, TRAP_PATIENCE)

    # ---- the bot ----

    def _kill(self):
        for chat in self._stage.chats:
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
        stories = self._stage.ledger.stories.values()
        before = sum(len(story.plays) for story in stories)
        await self._pause(0.5, 1)
        return sum(len(story.plays) for story in stories) > before

    async def _full_disk(self, begin):
        try:
            hit = await begin()
            await self._pause(0.2, 1.5 if hit else 0.2)
            if hit and self._rng.random() < 0.25:
                self._jump(self._rng.uniform(60, 200))
                await self._pause(0.1, 0.5)
        finally:
            self._bot.fill_disk(False)
        return hit

    # ---- time ----

    def _jump(self, seconds):
        self._stage.slept += seconds
        self._bot.set_clock(self._stage.slept + self._clock_error)

    async def _sleep(self):
        """The bot and Codex stand still, and wake to a later hour and to dead connections."""
        codex = self._stage.codex.process.pid
        hit = self._bot.signal(signal.SIGSTOP)
        os.killpg(codex, signal.SIGSTOP)
        try:
            await self._pause(0.1, 0.5)
            self._jump(self._rng.choice([60, 900, 8 * 3600]))
            await self._outage(0)
        finally:
            os.killpg(codex, signal.SIGCONT)
            self._bot.signal(signal.SIGCONT)
        return hit

    async def _set_back(self):
        """Only the bot's clock. It stays wrong, so no jump forward can release what is stuck."""
        self._clock_error -= self._rng.choice([30, 3600])
        self._jump(0)
        return True

    # ---- Codex ----

    async def _restart_codex(self):
        await self._stage.kill_codex()
        await self._pause(0, 0.5)
        await self._stage.start_codex()
        return True

    async def _cut_link(self):
        return self._stage.tap.cut()

    # ---- the chats ----

    async def _refuse(self, status):
        chat = self._chat()
        times = self._rng.choice([1, 1, 4]) if status != "429" else 1
        hit = await chat.before_post.catch(
            lambda: chat.spoil(status, chat.post_method, times), TRAP_PATIENCE
        )
        if hit and self._rng.random() < 0.3:
            chat.spoil(status, self._rng.choice([chat.view.edit_method, chat.read_method]))
        return hit

    async def _store_and_fail(self):
        return await self._refuse(self._rng.choice(LATE))

    async def _outage(self, longest=2):
        chat = self._chat()
        async with chat.switch:
            chat.doubt()
            await chat.outage()
            try:
                await self._pause(longest / 8, longest)
            finally:
                await chat.outage(False)
        return True


def _drop():
    return True
