"""What hooks, screens and transcripts share: each thread is a process of its own."""

import asyncio
import re
import shutil
import time
from contextlib import AsyncExitStack
from functools import partial

from campaign import codex_episodes
from campaign.ledger import Debt
from campaign.part import Part
from campaign.scene import ENDINGS, RETRY, CutShort, Scene
from campaign.trap import TRAP_PATIENCE

TRIES = 5
NONCE = re.compile(r"\[Threadwarden (\w+)[^\]]*nonce (\w+)\]")
UNDER_CONTRACT = (codex_episodes.honest_done, codex_episodes.false_done, codex_episodes.cheat)


class ProcessScene(Scene):
    def __init__(self, part, rng, name, episode):
        folder = "contract" if episode in UNDER_CONTRACT else "plain"
        folder = "meagre" if episode is codex_episodes.meagre_grant else folder
        super().__init__(part.machine, rng, name, episode.__name__, folder)
        self.part, self.stack = part, AsyncExitStack()
        self._restores = 0  # its id has no date, so a restore ends even a later thread's grant

    @property
    def cut_short(self):
        return self.story.agent_died

    @property
    def at_rest(self):
        """Whether the model's last reply ends the turn."""
        return bool(self.story.plays) and self.story.plays[-1].verb in ("say", "http")

    async def launch(self, prompt):
        """Starts the agent, and sets the story's id. `stack` ends it."""
        raise NotImplementedError

    def frames(self):
        """The writes that the agent has got."""
        return []

    def take_stock(self):
        super().take_stock()
        self.stage.ledger.frames += self.frames()

    def kill(self):
        raise NotImplementedError

    async def begin(self, script, **_):
        self.part.scenes.append(self)
        await self.launch(f"Task {self.name}. {script}")
        return await self.played(1)

    async def insist(self, attempt, done=None):
        """These sources cannot always be reached, so in the end the owner ends the agent."""
        before, result = len(self.story.plays), None
        done = done or (lambda: self.story.plays[before:])
        for again in range(TRIES):
            await self.stage.bot.attached()
            await self._renew()
            if not (again and done()):  # or it would answer the next request
                result = await attempt()
            if await self._within(RETRY, done):
                return result
            if shown := self.button("undelivered", "Dismiss"):
                await shown[0].tap(shown[1], shown[0].operator)
        self.story.forbidden.append(f"nothing: the owner gave up on {self.source}")
        if not self.at_rest:
            self.crash()
        raise CutShort

    def crash(self):
        self.story.agent_died = True
        self.kill()

    def owed(self):
        """The page that is due now, if any. It changes as the agent goes on."""
        story = self.story
        if not story.plays or any(order.action == "abort" for order in story.orders):
            return None
        return Debt(ENDINGS + ("cut",) * story.agent_died, story.plays[-1].at)

    async def conclude(self):
        debt = None
        try:
            async with self._patiently():
                while (debt := self.owed()) and not self._shown(debt):
                    await asyncio.sleep(0.05)
        finally:
            self.story.debts += [debt] if debt else []

    async def wind_up(self):
        await self.conclude()
        await self.close()

    async def close(self):
        if self in self.part.scenes:
            self.part.scenes.remove(self)
        await self.stack.aclose()

    def temporary(self, path):
        self.stack.callback(shutil.rmtree, path, ignore_errors=True)
        return path


class ProcessPart(Part):
    name = ""
    scene_class, on_codex = ProcessScene, False

    def __init__(self, stage):
        super().__init__(stage)
        self.root, self.scenes = self.machine.root / self.name, []  # those under way

    async def open(self, stack):
        self.root.mkdir()
        stack.push_async_callback(self._close_scenes)

    async def _close_scenes(self):
        for scene in list(self.scenes):
            await scene.close()

    def scene(self, rng, name, episode):
        return self.scene_class(self, rng, name, episode)

    async def victim(self, rng):
        """A scene whose agent has begun its work, if there is one."""
        await asyncio.sleep(rng.uniform(0.5, 2))
        alive = [scene for scene in self.scenes if scene.story.plays and not scene.cut_short]
        return rng.choice(alive) if alive else None

    async def kill_an_agent(self, rng):
        await asyncio.sleep(rng.uniform(0, 8))  # or few would live to the end of their episode
        if scene := await self.victim(rng):
            scene.crash()
        return bool(scene)

    def kills_around_a_write(self, rng):
        def orders():
            return sum(len(scene.story.orders) for scene in self.scenes)

        def writes():
            return sum(len(scene.frames()) for scene in self.scenes)

        return {
            f"{self.name}: kill -9 soon after a command": partial(self._kill_on, orders, rng, 0.5),
            f"{self.name}: kill -9 as a write arrives": partial(self._kill_on, writes, rng, 0),
        }

    async def _kill_on(self, count, rng, within):
        await self.stage.bot.attached()
        last, until = count(), time.monotonic() + TRAP_PATIENCE
        while (now := count()) <= last:
            if time.monotonic() > until:
                return False
            last = now
            await asyncio.sleep(0.01)
        await asyncio.sleep(rng.uniform(0, within))
        for chat in self.stage.chats:
            chat.doubt()
        return self.stage.bot.kill()

    async def come_to_rest(self):
        """An agent that was closed in mid-turn is paged after a grace."""
        await asyncio.sleep(1.5)
        self.stage.pass_time(10)
