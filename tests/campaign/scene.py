"""One thread, and what its owner, its operator and a stranger can do to it."""

import asyncio
from contextlib import asynccontextmanager, suppress

from campaign.ledger import Debt, Order, Story
from campaign.stage import GRANTS

from threadwarden.adapters.agents import AgentUnavailable
from threadwarden.adapters.agents.codex.rpc import RpcError

CALM_AFTER = 40  # on a slow machine, faults can follow too closely for a thread to get on
PATIENCE = 130  # after which a thread is left as it is, for the checker to judge
RETRY = 2
ENDINGS = ("ended", "verified", "failed", "undelivered")


class CutShort(Exception):
    """Codex has restarted."""


class Scene:
    def __init__(self, stage, rng, name, episode, folder):
        self.stage, self.rng, self.name = stage, rng, name
        self.story = stage.ledger.stories[name] = Story(name, episode, GRANTS[folder])
        self.cwd = stage.root / folder / name
        self.cwd.mkdir(parents=True)
        self.check_log = stage.root / "checks.log"
        self._codex = stage.codex_deaths
        self._seen_turn = None

    # ---- waiting ----

    @asynccontextmanager
    async def _patiently(self):
        waiting = self.stage.waiting_for_calm
        timer = asyncio.get_running_loop().call_later(CALM_AFTER, waiting.add, self.name)
        try:
            async with asyncio.timeout(PATIENCE):
                yield
        finally:
            timer.cancel()
            waiting.discard(self.name)

    async def until(self, check, seconds=None):
        async with asyncio.timeout(seconds) if seconds else self._patiently():
            while not (found := check()):
                if self._codex != self.stage.codex_deaths:
                    raise CutShort
                await asyncio.sleep(0.03)
        return found

    async def _within(self, seconds, check):
        with suppress(TimeoutError):
            return await self.until(check, seconds)
        return None

    async def played(self, number):
        """The model's reply of that number, counted from 1."""
        return (await self.until(lambda: self.story.plays[number - 1 :]))[0]

    def _shown(self, debt):
        pages = (seen for chat in self.stage.chats for seen, _ in chat.pages.get(self.name, ()))
        return any(seen.kind in debt.kinds and seen.at >= debt.since for seen in pages)

    async def paged(self, kind, play):
        debt = Debt((kind,), play.at)
        self.story.debts.append(debt)
        try:
            await self.until(lambda: self._shown(debt))
        except CutShort:  # its cause has died with Codex, and `conclude` says what is owed now
            self.story.debts.remove(debt)
            raise

    async def seen_running(self):
        async with self._patiently():
            while not self._seen_turn:
                status = await self.stage.bot.ask("status", self.story.id) or {}
                self._seen_turn = next((t["taskId"] for t in status.get("threads", ())), None)
                await self._within(0.2, lambda: self._seen_turn)

    # ---- the owner ----

    async def begin(self, script, plan=False, **settings):
        owner = self.stage.owner
        if owner is None:
            raise CutShort
        try:
            self.story.id = await owner.start_thread(self.cwd, "task", **settings)
            mode = await owner.plan_mode(self.story.id) if plan else {}
            await owner.prompt(self.story.id, f"Task {self.name}. {script}", **mode)
        except AgentUnavailable:
            raise CutShort from None
        return await self.played(1)

    async def answer_at_keyboard(self):
        def asked():
            events = self.stage.owner.events if self.stage.owner else ()
            return [e for e in events if "id" in e and e["params"]["threadId"] == self.story.id]

        request = (await self.until(asked))[-1]
        with suppress(AgentUnavailable):
            await self.stage.owner.rpc.answer(request["id"], {"decision": "decline"})

    async def _call(self, method, **params):
        while True:
            with suppress(AgentUnavailable):
                if owner := self.stage.owner:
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
        self._codex = self.stage.codex_deaths
        return turn

    def _owed_for(self, turn):
        story, restarted = self.story, self.story.codex_died
        if not story.plays or any(order.action == "abort" for order in story.orders):
            return None
        if turn["status"] != "interrupted":
            # Codex can die between telling of a turn's end and storing it, in either order.
            return Debt(ENDINGS + ("cut",) * restarted, story.plays[-1].at)
        if not restarted:
            return Debt(ENDINGS, story.plays[-1].at)  # its record lags, and the next look will tell
        return Debt(("cut", *ENDINGS), 0) if turn["id"] else None

    async def archive(self):
        """Or every attach would read all the threads so far."""
        with suppress(RpcError):
            await self._call("thread/archive")

    # ---- the operator ----

    def button(self, kind, label, since=0):
        shown = [(c, b) for c in self.stage.chats if (b := c.button(self.name, kind, label, since))]
        return self.rng.choice(shown) if shown else None

    def order(self, action, keyed=False, approves=None):
        key = f"{self.name}-key-{len(self.story.orders)}" if keyed else None
        self.story.orders.append(Order(action, key, approves))
        return key

    async def type(self, *words, cli=True):
        """In a chat, which returns what delivers it again, or on the command line."""
        chat = self.rng.choice([*self.stage.chats, *[None] * cli])
        if chat:
            return await chat.type(" ".join(words), chat.operator)
        await self.stage.bot.ask(*words)
        return None

    async def command(self, action):
        """Returns its words, to send it again under the same key."""
        words = action, self.story.id, "user_request", self.order(action, keyed=True)
        await self.type(*words)
        return words

    async def answer(self, kind, play, text, approves=None, cli=True):
        self.order("answer", approves=approves)
        shown = self.button(kind, text.capitalize(), play.at)
        if shown and self.rng.random() < 0.5:
            await shown[0].tap(shown[1], shown[0].operator)
        else:
            await self.type("answer", self.story.id, text, cli=cli)

    async def insist(self, attempt, done=None):
        """Try until the model replies again, or `done`. Returns what the last attempt returned."""
        before = len(self.story.plays)
        async with self._patiently():
            while True:
                result = await attempt()
                if await self._within(RETRY, done or (lambda: self.story.plays[before:])):
                    return result
                if shown := self.button("undelivered", "Dismiss"):  # which frees the slot
                    await shown[0].tap(shown[1], shown[0].operator)

    # ---- what must be refused ----

    async def forbidden(self, what, sent=None):
        """Leaves the bot time to go wrong before the story moves on."""
        self.story.forbidden.append(what)
        if sent:
            await sent
        await asyncio.sleep(0.2)

    async def try_anyway(self, what, words):
        """In a chat, and on the command line, whose answer can be waited for."""
        await self.type(*words, cli=False)
        await self.forbidden(what, self.stage.bot.ask(*words))

    async def intrude(self, kind, label, *words):
        if (shown := self.button(kind, label)) and self.rng.random() < 0.5:
            await self.forbidden("stranger", shown[0].tap(shown[1], shown[0].stranger))
        else:
            chat = self.rng.choice(self.stage.chats)
            await self.forbidden("stranger", chat.type(" ".join(words), chat.stranger))

    def take_stock(self):
        ran = self.cwd / "ran"
        self.story.ran = ran.read_text().split() if ran.exists() else []
        checks = self.check_log.read_text().split() if self.check_log.exists() else []
        self.story.passes = checks.count(self.name)
        if (check := self.cwd / "tests" / "check.sh").exists():
            self.story.sound = (self.cwd / "fixed").exists() and "fixed" in check.read_text()
