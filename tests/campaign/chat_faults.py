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
