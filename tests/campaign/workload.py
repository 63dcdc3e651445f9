"""Deals the parts' episodes to a few players, who each play one thread after another."""

import itertools
import random
import time
from contextlib import suppress

from campaign.scene import CutShort


class Workload:
    def __init__(self, stage):
        self._stage, self._seed, wanted = stage, stage.plan.seed, stage.plan.episodes
        self._episodes = [
            (part, episode)
            for part in stage.parts
            for episode in part.episodes
            if wanted is None or episode in wanted
        ]
        self._numbers, self._deck = itertools.count(1), []
        self._rng = random.Random(f"episodes {self._seed}")
        self._finishing = False
        self.scenes = []

    async def keep_playing(self):
        while self._deck or not self._finishing:
            self._deck = self._deck or self._rng.sample(self._episodes, len(self._episodes))
            part, episode = self._deck.pop()
            if part.released or not part.machine.bot.release:
                await self._play(part, episode)

    def finish(self, play_the_rest):
        """Once the faults are over: only the episodes that have yet to play out are begun."""
        under_way = {
            (scene.part, scene.episode) for scene in self.scenes if not scene.story.agent_died
        }
        self._deck = [each for each in self._episodes if play_the_rest and each not in under_way]
        self._finishing = True

    async def _play(self, part, episode):
        name = f"e{next(self._numbers)}"
        scene = part.scene(random.Random(f"{name} {self._seed}"), name, episode)
        scene.part, scene.episode = part, episode
        self.scenes.append(scene)
        part.machine.playing.append(scene.story)
        try:
            with suppress(CutShort):
                await episode(scene)
            await scene.wind_up()
        except TimeoutError:
            self._stage.ledger.mishaps.append(f"{name} ({episode.__name__}) got no further")
        part.machine.playing.remove(scene.story)
        scene.story.ended_at = time.time()
