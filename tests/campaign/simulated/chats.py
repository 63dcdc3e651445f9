"""Three chats, which differ as the real ones do in what they can say of an unclear post."""

import asyncio
import itertools
import sqlite3

from campaign.simulated.ledger import Message
from campaign.simulated.machine import PROCESS

from threadwarden.adapters.chats import (
    RATE_LIMITED,
    Chat,
    Lookup,
    MaybeSent,
    NotSent,
    Quota,
    repeatable,
)
from threadwarden.adapters.problems import Problem

OPERATOR, STRANGER = "operator", "stranger"
TIMEOUT = 10
_DOWN = Problem("unreachable", "no connection")


class Service:
    """A chat's own side, which outlives the bot."""

    def __init__(self, night, name):
        self.night, self.name, self.numbers = night, name, itertools.count(1)
        self.messages, self.by_key, self.inbox, self.arrived = {}, {}, [], asyncio.Event()

    def store(self, outgoing, in_doubt=False):
        if self.name == "lark" and outgoing.key in self.by_key:
            return self.by_key[outgoing.key]
        ref = str(next(self.numbers))
        message = Message(self.name, ref, outgoing.key, outgoing.is_page, in_doubt=in_doubt)
        self.messages[ref] = self.by_key[outgoing.key] = message
        self.night.ledger.messages.append(message)
        self.show(message, outgoing.card)
        return message

    def show(self, message, card):
        message.versions.append((self.night.elapsed(), card))
        self.night.note("chat", self.name, message.ref, message.key, repr(card.text))
        self.night.people.see(self, message)

    def deliver(self, incoming):
        later, choice = asyncio.get_running_loop().call_later, self.night.random.choice
        late = self.night.faults.hits("command comes late, out of order")
        later(choice((2, 30, 200, 400)) if late else 0, self._offer, incoming)
        if self.night.faults.hits("command is redelivered"):
            later(choice((0, 2, 30, 200)), self._offer, incoming)

    def _offer(self, incoming):
        self.inbox.append(incoming)
        self.arrived.set()


class Client(Chat):
    excerpts, command_prefix, operators = True, "/", frozenset({OPERATOR})

    def __init__(self, service):
        self.name, self._service, self._process = service.name, service, PROCESS.get()
        self.pins = service is service.night.chats[0]
        self.quota = Quota("group", 20) if self.name == "telegram" else None
        self._faults, self._random = service.night.faults, service.night.random

    def _hits(self, kind):
        return self._faults.hits(kind, self.name)

    async def _connect(self):
        await asyncio.sleep(0.02)
        self._process.require_life()
        if self._faults.lasts("chat outage", self.name):
            raise NotSent(_DOWN)

    async def _reach(self):
        await self._connect()
        if self._hits("chat refuses"):
            raise NotSent(_DOWN)
        if self._hits("chat 429"):
            raise NotSent(RATE_LIMITED, self._random.choice((1, 5, 40)))
        if self._hits("chat 5xx"):
            raise MaybeSent("502")

    async def _reply(self):
        await asyncio.sleep(
            self._random.uniform(1, TIMEOUT) if self._hits("chat is slow") else 0.02
        )
        if self._hits("chat stores, then 5xx"):
            raise MaybeSent("502")

    async def post(self, message):
        self._process.may_die("before a post")
        await self._reach()
        if self._hits("chat stores after the bot has given up"):
            delay = TIMEOUT + self._random.choice((0.2, 1, 20))
            asyncio.get_running_loop().call_later(delay, self._service.store, message, True)
            await asyncio.sleep(TIMEOUT)
            raise MaybeSent("timed out")
        stored = self._service.store(message)
        doubted, stored.in_doubt = stored.in_doubt, True
        await self._reply()
        self._process.may_die("after a post")
        stored.in_doubt = doubted
        self._process.unrecorded.append(stored)
        return stored.ref

    async def edit(self, ref, card, mentions=()):
        await self._reach()
        self._service.show(self._service.messages[ref], card)
        await self._reply()

    async def find(self, message, since):
        with repeatable():
            if self.name == "lark":
                return await self.post(message)
            if self.name == "telegram":
                return Lookup.CANNOT_TELL
            await self._connect()
            found = self._service.by_key.get(message.key)
            return found.ref if found else Lookup.ABSENT

    async def probe(self):
        await self._connect()

    def follows(self, ref, other):
        return int(ref) > int(other)

    async def listen(self, accept, report):
        service = self._service
        report(None)
        while True:
            service.arrived.clear()
            while service.inbox:
                try:
                    await self._connect()
                    accept(service.inbox[0])
                except (NotSent, sqlite3.OperationalError):
                    await asyncio.sleep(2)
                else:
                    self._process.may_die("before a command is acknowledged")
                    del service.inbox[0]
            await service.arrived.wait()
