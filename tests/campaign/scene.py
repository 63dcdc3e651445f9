"""One thread, and what its operator and a stranger can do to it."""

import asyncio
from contextlib import asynccontextmanager, suppress

from campaign.ledger import Debt, Order, Story
from campaign.machine import GRANTS

CALM_AFTER = 40  # on a slow machine, faults can follow too closely for a thread to get on
PATIENCE = 130  # after which a thread is left as it is, for the checker to judge
RETRY = 2
ENDINGS = ("ended", "verified", "failed", "undelivered")


class CutShort(Exception):
    """The agent has died."""


class Scene:
    """A subclass drives the agent of one source, and notes what that got in the ledger."""

    source = "codex"
    cut_short = False  # its agent has died under it

    def __init__(self, machine, rng, name, episode, folder):
        self.machine, self.stage, self.rng, self.name = machine, machine.stage, rng, name
        self.story = Story(name, episode, GRANTS.get(folder, {}), machine.name, self.source)
        self.stage.ledger.stories[name] = self.story
        self.cwd = machine.root / folder / name
        self.cwd.mkdir(parents=True)
        self.check_log = self.stage.root / "checks.log"
        self._seen_turn, self._restores = None, machine.restores

    async def wind_up(self):
        """After the episode, however that ended: waits for the pages that are still owed."""

    def react(self, phrase, *scripts):
        """What the agent does on the next messages that hold the phrase."""
        self.stage.model.react(phrase, *scripts)

    # ---- waiting ----

    @asynccontextmanager
    async def _patiently(self):
        waiting, this_wait = self.stage.waiting_for_calm, object()
        timer = asyncio.get_running_loop().call_later(CALM_AFTER, waiting.add, this_wait)
        try:
            async with asyncio.timeout(PATIENCE):
                yield
        finally:
            timer.cancel()
            waiting.discard(this_wait)

    async def until(self, check, seconds=None):
        async with asyncio.timeout(seconds) if seconds else self._patiently():
            while not (found := check()):
                if self.cut_short:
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
        except CutShort:  # its cause has died with the agent, and `wind_up` says what is owed now
            self.story.debts.remove(debt)
            raise

    async def seen_running(self):
        async with self._patiently():
            while not self._seen_turn:
                status = await self.stage.bot.ask("status", self.story.id) or {}
                self._seen_turn = next((t["taskId"] for t in status.get("threads", ())), None)
                await self._within(0.2, lambda: self._seen_turn)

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
        before, result, again = len(self.story.plays), None, False
        done = done or (lambda: self.story.plays[before:])
        async with self._patiently():
            while True:
                await self._renew()
                if not (again and done()):  # or it would answer the next request
                    result, again = await attempt(), True
                if await self._within(RETRY, done):
                    return result
                if shown := self.button("undelivered", "Dismiss"):  # which frees the slot
                    await shown[0].tap(shown[1], shown[0].operator)

    async def _renew(self):
        """A restore ends every grant, and the operator knows that."""
        if (restores := self.machine.restores) != self._restores:
            self.story.renewals += 1
            if (await self.machine.bot.ask("renew", self.story.id) or {}).get("ok"):
                self._restores = restores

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
