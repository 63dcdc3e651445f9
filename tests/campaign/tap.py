"""A proxy on a Unix socket between the bot and Codex. It records each write, and can spoil it."""

import asyncio
import re
from contextlib import suppress

import aiohttp
from aiohttp import web
from campaign.ledger import Frame
from campaign.model import THREAD
from campaign.trap import Trap

# Whatever is not named here counts as a write.
READS = {
    "config/read",
    "initialize",
    "initialized",
    "skills/list",
    "thread/backgroundTerminals/list",
    "thread/goal/get",
    "thread/list",
    "thread/loaded/list",
    "thread/read",
    "thread/resume",
    "thread/turns/list",
    "thread/unsubscribe",
}
_NONCE = re.compile(r"\[Threadwarden [^\]]*nonce (\w+)\]")


class Tap:
    def __init__(self, socket, codex, ledger):
        self.socket, self._codex, self._ledger = socket, codex, ledger
        self.before_write, self.after_write = Trap(), Trap()
        self.delay, self.delayed = None, 0  # gives the seconds by which a reply comes late
        self._links, self._late = set(), set()

    async def __aenter__(self):
        app = web.Application()
        app.router.add_get("/", self._relay)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.UnixSite(self._runner, str(self.socket)).start()
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    def cut(self):
        for transport in self._links:
            transport.abort()
        return bool(self._links)

    async def _relay(self, request):
        connector = aiohttp.UnixConnector(str(self._codex.endpoint.socket.resolve()))
        async with aiohttp.ClientSession(connector=connector) as http:
            bot, transport = web.WebSocketResponse(max_msg_size=0, timeout=0.1), request.transport
            try:
                codex = await http.ws_connect("ws://localhost/", max_msg_size=0)
                await bot.prepare(request)
            except (OSError, aiohttp.ClientError):
                return web.Response(status=503)
            asked_by = {}
            self._links.add(transport)
            answers = asyncio.create_task(self._downstream(codex, bot, asked_by))
            try:
                await self._upstream(bot, codex, asked_by)
            finally:
                self._links.discard(transport)
                answers.cancel()
                transport.abort()
            await codex.close()
        return bot

    async def _upstream(self, bot, codex, asked_by):
        with suppress(ConnectionError):
            async for message in bot:
                if message.type is not aiohttp.WSMsgType.TEXT:
                    return
                sent = message.json()
                writes = sent.get("method") not in READS
                if writes and self.before_write.spring():
                    return
                if writes:
                    self._ledger.frames.append(frame := _frame(sent, asked_by))
                    frame.nonce = (found := _NONCE.search(message.data)) and found[1]
                    if named := THREAD.search(message.data):
                        self._ledger.stories[named[1]].ids.add(frame.thread_id)
                await codex.send_str(message.data)
                if writes and self.after_write.spring():
                    return

    async def _downstream(self, codex, bot, asked_by):
        with suppress(ConnectionError):
            async for message in codex:
                if message.type is not aiohttp.WSMsgType.TEXT:
                    break
                heard = message.json()
                if "method" in heard and "id" in heard:
                    asked_by[heard["id"]] = heard["params"].get("threadId")
                if self.delay and (seconds := self.delay()):
                    self.delayed += 1
                    if "method" not in heard:  # Codex answers calls side by side
                        self._late.add(task := asyncio.create_task(_later(bot, message, seconds)))
                        task.add_done_callback(self._late.discard)
                        continue
                    await asyncio.sleep(seconds / 20)
                await bot.send_str(message.data)
        await bot.close()


async def _later(bot, message, seconds):
    await asyncio.sleep(seconds)
    with suppress(ConnectionError):
        await bot.send_str(message.data)


def _frame(sent, asked_by):
    if "method" not in sent:
        return Frame("answer", asked_by.get(sent["id"]))
    given = sent["params"].get
    return Frame(sent["method"], given("threadId"), given("clientUserMessageId"), given("turnId"))
