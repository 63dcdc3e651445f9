"""A thread on Codex's daemon, as its owner drives it."""

import asyncio
from contextlib import suppress

from campaign.ledger import Debt
from campaign.scene import ENDINGS, CutShort, Scene

from threadwarden.adapters.agents import AgentUnavailable
from threadwarden.adapters.agents.codex.rpc import RpcError


class CodexScene(Scene):
    def __init__(self, machine, *arguments):
        super().__init__(machine, *arguments)
        self._codex = machine.codex_deaths

    @property
    def cut_short(self):
        return self._codex != self.machine.codex_deaths

    async def begin(self, script, plan=False, **settings):
        while (owner := self.machine.owner) is None:
            await asyncio.sleep(0.05)
        self._codex = self.machine.codex_deaths
        try:
            self.story.id = await owner.start_thread(self.cwd, "task", **settings)
            mode = await owner.plan_mode(self.story.id) if plan else {}
            await owner.prompt(self.story.id, f"Task {self.name}. {script}", **mode)
        except AgentUnavailable:
            raise CutShort from None
        return await self.played(1)

    async def answer_at_keyboard(self):
        def asked():
            events = self.machine.owner.events if self.machine.owner else ()
            return [e for e in events if "id" in e and e["params"]["threadId"] == self.story.id]

        request = (await self.until(asked))[-1]
        with suppress(AgentUnavailable):
            await self.machine.owner.rpc.answer(request["id"], {"decision": "decline"})

    async def _call(self, method, **params):
        while True:
            with suppress(AgentUnavailable):
                if owner := self.machine.owner:
                    return await owner.rpc.call(method, threadId=self.story.id, **params)
            await asyncio.sleep(0.1)

    async def last_turn(self):
        with suppress(RpcError):  # Codex had not yet stored its first message
            for turn in (await self._call("thread/turns/list", limit=1))["data"]:
                return turn
        return {"id": None, "status": "interrupted"}

    async def conclude(self):
        """Wait for the page that the last turn's end calls for, by Codex's own account of it."""
        debt = None
        try:
            async with self._patiently():
                while True:
                    turn = await self.last_turn()
                    if turn["status"] != "inProgress":
                        debt = self._owed_for(turn)
                        if debt is None or self._shown(debt):
                            break
                    await asyncio.sleep(0.25)
        finally:
            self.story.debts += [debt] if debt else []
        self._codex = self.machine.codex_deaths
        return turn

    def _owed_for(self, turn):
        story, restarted = self.story, self.story.agent_died
        if not story.plays or any(order.action == "abort" for order in story.orders):
            return None
        if turn["status"] != "interrupted":
            # Codex can die between telling of a turn's end and storing it, in either order.
            return Debt(ENDINGS + ("cut",) * restarted, story.plays[-1].at)
        if not restarted:
            return Debt(ENDINGS, story.plays[-1].at)  # its record lags, and the next look will tell
        return Debt(("cut", *ENDINGS), 0) if turn["id"] else None

    async def wind_up(self):
        if not self.story.id:
            return
        turn = await self.conclude()
        owed = self.story.debts and "cut" in self.story.debts[-1].kinds
        if owed and turn["status"] == "interrupted" and self.story.episode == "steer":
            with suppress(CutShort):  # the bot has to load the thread again for this
                await self.insist(lambda: self.command("continue"))
            await self.conclude()
        with suppress(RpcError):  # or every attach would read all the threads so far
            await self._call("thread/archive")
