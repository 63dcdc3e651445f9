"""A loopback WebSocket proxy between the bot and the real Codex."""

import asyncio
import json
from contextlib import suppress

import aiohttp
from aiohttp import web

from harness.keyboard import expect_link
from harness.waiting import eventually

# Written out, not imported: widening the bot's own list must fail here.
PARAMETERS = {
    "initialize": {"clientInfo", "capabilities"},
    "initialized": set(),
    "review/start": {"threadId", "target"},
    "skills/list": {"cwds", "forceReload"},
    "thread/backgroundTerminals/clean": {"threadId"},
    "thread/backgroundTerminals/list": {"threadId"},
    "config/read": {"cwd"},
    "thread/start": {"cwd", "config"},
    "thread/goal/get": {"threadId"},
    "thread/goal/set": {"threadId", "status"},
    "thread/list": {
        "cursor",
        "limit",
        "sortKey",
        "useStateDbOnly",
        "sourceKinds",
        "modelProviders",
    },
    "thread/loaded/list": {"cursor"},
    "thread/read": {"threadId"},
    "thread/resume": {"threadId", "excludeTurns", "initialTurnsPage", "sandbox", "config"},
    "thread/turns/list": {"threadId", "cursor", "limit", "itemsView"},
    "thread/unsubscribe": {"threadId"},
    "turn/interrupt": {"threadId", "turnId"},
    "turn/start": {"threadId", "input", "clientUserMessageId", "collaborationMode"},
    "turn/steer": {"threadId", "input", "clientUserMessageId", "expectedTurnId"},
}


def about(method, thread):
    return lambda frame: (
        frame.get("method") == method and frame["params"].get("threadId") == thread.id
    )


class Wiretap:
    def __init__(self):
        self.world = None
        self.sent, self.heard, self.held = [], [], []
        self.replies = []  # each result of the bot's, after the method that it answers
        self._asked = {}
        self.connections = 0
        self.down = False
        self.hold = lambda frame: False  # which of the bot's frames do not reach Codex
        self.rewrite = lambda frame: frame  # what the bot gets for Codex's; None for nothing
        self._bot = self._codex = None

    async def __aenter__(self):
        app = web.Application()
        app.router.add_get("/", self._relay)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"ws://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    async def become_local(self):
        """A contract applies only behind a Unix socket."""
        path = self.world.root / "tap"
        await web.UnixSite(self._runner, str(path)).start()
        self.url = f"unix://{path}"

    def configure(self, **settings):
        self.world.configure(endpoints=[{"id": "local", "url": self.url}], **settings)

    async def start(self, **settings):
        await self.world.start(endpoints=[{"id": "local", "url": self.url}], **settings)

    def calls(self, method, thread=None):
        wanted = about(method, thread) if thread else lambda frame: frame.get("method") == method
        return list(filter(wanted, self.sent))

    @property
    def answers(self):
        return [frame for frame in self.sent if "method" not in frame]

    @property
    def overreach(self):
        calls = [frame for frame in self.sent if "method" in frame]
        return [
            call
            for call in calls
            if call["method"] not in PARAMETERS
            or set(call.get("params", {})) - PARAMETERS[call["method"]]
            or (
                call["method"] == "thread/start"
                and set(call["params"].get("config", ())) - {"projects"}
            )
            or call.get("params", {}).get("turnId") == ""  # would stop whichever turn runs
        ]

    async def subscribed(self, thread):
        """Wait until Codex has answered a resume of the thread."""

        def answered():
            ids = {call["id"] for call in self.calls("thread/resume", thread)}
            return any("result" in frame and frame["id"] in ids for frame in self.heard)

        await eventually(answered, lambda: f"a resume among {self.sent}")

    async def inject(self, frame):
        if isinstance(frame, bytes):
            await self._bot.send_bytes(frame)
        else:
            await self._bot.send_str(frame if isinstance(frame, str) else json.dumps(frame))

    async def release(self):
        held, self.held, self.hold = self.held, [], lambda frame: False
        for frame in held:
            await self._codex.send_json(frame)

    async def cut(self):
        """Break the link until `mend`."""
        self.down = True
        await self._codex.close()
        await expect_link(self.world, False)

    async def mend(self):
        self.down, self.hold, self.rewrite = False, lambda frame: False, lambda frame: frame
        await expect_link(self.world, True)

    async def _relay(self, request):
        if self.down:
            return web.Response(status=503)
        connector = aiohttp.UnixConnector(str(self.world.codex.endpoint.socket.resolve()))
        async with aiohttp.ClientSession(connector=connector) as http:
            try:
                codex = await http.ws_connect("ws://localhost/", max_msg_size=0)
            except (OSError, aiohttp.ClientError):
                return web.Response(status=503)
            bot = web.WebSocketResponse(max_msg_size=0, timeout=0.1)
            await bot.prepare(request)
            self._bot, self._codex = bot, codex
            self.connections += 1
            await asyncio.gather(self._upstream(bot, codex), self._downstream(codex, bot))
        return bot

    async def _upstream(self, bot, codex):
        with suppress(ConnectionError):
            async for message in bot:
                frame = message.json()
                self.sent.append(frame)
                if "method" not in frame and frame["id"] in self._asked:
                    self.replies.append((self._asked[frame["id"]], frame["result"]))
                if self.hold(frame):
                    self.held.append(frame)
                else:
                    await codex.send_json(frame)
        await codex.close()

    async def _downstream(self, codex, bot):
        with suppress(ConnectionError):
            async for message in codex:
                if message.type is not aiohttp.WSMsgType.TEXT:
                    break
                self.heard.append(heard := message.json())
                if "method" in heard and "id" in heard:
                    self._asked[heard["id"]] = heard["method"]
                if (frame := self.rewrite(message.json())) is not None:
                    await bot.send_json(frame)
        await bot.close()
