"""What goes wrong with a chat. Each fault returns whether it really hit."""

import asyncio
from functools import partial

from campaign.trap import TRAP_PATIENCE, drop

from standins.service import LATE


class ChatFaults:
    def __init__(self, stage, rng):
        self._stage, self._rng = stage, rng
        self.by_name = {
            "chat 429": partial(self._refuse, "429"),
            "chat 5xx": partial(self._refuse, "500"),
            "chat stores, then 5xx": self._store_and_fail,
            "chat drops a page before taking it": partial(self.around_a_page, "before_page", drop),
            "chat drops a page after taking it": partial(self.around_a_page, "after_page", drop),
            "chat outage": self.outage,
            "chat replies slowly and out of order": partial(self._slow, "calls", 1),
            "chat delivers commands late and out of order": partial(self._slow, "commands", 4),
            "chat stores a page after the bot has given up": self._store_late,
        }

    def _chat(self):
        return self._rng.choice(self._stage.chats)

    async def around_a_page(self, moment, strike):
        return await getattr(self._chat(), moment).catch(strike, TRAP_PATIENCE)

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

    async def _slow(self, what, longest):
        """All chats at once, so that one's commands also overtake another's."""
        chats = self._stage.chats
        before = sum(chat.delayed[what] for chat in chats)
        for chat in chats:
            chat.delays[what] = lambda: self._rng.choice([0, self._rng.uniform(0, longest)])
        await asyncio.sleep(self._rng.uniform(1, 3))
        for chat in chats:
            del chat.delays[what]
        return sum(chat.delayed[what] for chat in chats) > before

    async def _store_late(self):
        chat = self._chat()
        if not await chat.late_page.catch(drop, TRAP_PATIENCE):
            return False
        request = await chat.given_up.get()
        for _ in range(self._rng.randint(1, 12)):  # its result is unknown all this while
            chat.doubt()
            await asyncio.sleep(0.25)
        chat.doubt()
        await chat.take(request)
        return True

    async def outage(self, longest=2):
        chat = self._chat()
        async with chat.switch:
            chat.doubt()
            await chat.outage()
            try:
                await asyncio.sleep(self._rng.uniform(longest / 8, longest))
            finally:
                await chat.outage(False)
        return True
