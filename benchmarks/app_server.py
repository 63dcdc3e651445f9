"""A stand-in for Codex's app-server, for more threads and turns than the real one can afford.

It speaks the part of the wire format that following a thread takes, to one client.
"""

import asyncio
import itertools
import json
import time
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from aiohttp import web

Json = dict[str, Any]

LAST_WORDS = "I changed the cart's rounding and ran its tests, which pass. " * 5


class AppServer:
    def __init__(self) -> None:
        self.threads: dict[str, Thread] = {}
        self.request_ids = itertools.count()
        self.transitions = 0
        self._client: web.WebSocketResponse | None = None

    @asynccontextmanager
    async def listening(self, socket: Path) -> AsyncIterator[None]:
        app = web.Application()
        app.router.add_get("/", self._serve)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        socket.parent.mkdir(parents=True)
        await web.UnixSite(runner, str(socket)).start()
        try:
            yield
        finally:
            await runner.cleanup()

    async def send(self, message: Json) -> None:
        assert self._client
        await self._client.send_str(json.dumps(message))

    async def _serve(self, request: web.Request) -> web.WebSocketResponse:
        self._client = client = web.WebSocketResponse()
        await client.prepare(request)
        async for frame in client:
            call = json.loads(frame.data)
            if "id" in call and "method" in call:
                await self._answer(call)
        return client

    async def _answer(self, call: Json) -> None:
        method, thread_id = call["method"], call["params"].get("threadId")
        if thread := self.threads.get(thread_id):
            await self.send({"id": call["id"], "result": thread.result_of(method)})
            thread.called[method].set()
        elif thread_id:
            await self.send({"id": call["id"], "error": {"message": "thread not found"}})
        else:  # the handshake, or a list: the client attaches before there are threads
            result = {"userAgent": "codex/0.163.0", "data": [], "nextCursor": None}
            await self.send({"id": call["id"], "result": result})


class Thread:
    """Each public coroutine is one transition."""

    def __init__(self, server: AppServer, cwd: Path, name: str) -> None:
        self._server, self.id = server, str(uuid.uuid4())
        self._record: Json = {"id": self.id, "cwd": str(cwd), "name": name, "source": "cli"}
        self._turn: Json = {}
        self._asked: tuple[int, Json] = (0, {})
        self.called: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        server.threads[self.id] = self

    def result_of(self, method: str) -> Json:
        turns = {"data": [self._turn], "nextCursor": None}
        return {
            "thread/read": {"thread": self._record},
            "thread/resume": {"thread": self._record, "initialTurnsPage": turns},
            "thread/turns/list": turns,
            "thread/goal/get": {"goal": None},
            "thread/unsubscribe": {"status": "unsubscribed"},
        }[method]

    async def begin_turn(self) -> None:
        prompt = _item("userMessage", content=[{"type": "text", "text": "Fix the cart"}])
        self._turn = {"id": str(uuid.uuid4()), "status": "inProgress", "items": [prompt]}
        await self._status("active", then="thread/resume")

    async def ask(self, command: str) -> None:
        item = _item("commandExecution", command=command, status="inProgress")
        self._asked = next(self._server.request_ids), item
        params = {"threadId": self.id, "turnId": self._turn["id"], "itemId": item["id"]}
        await self._tell("item/started", item=item)
        await self._status("active", "waitingOnApproval")
        request = {"id": self._asked[0], "method": "item/commandExecution/requestApproval"}
        await self._server.send(request | {"params": params | {"command": command}})

    async def answer_at_keyboard(self) -> None:
        request_id, item = self._asked
        await self._tell("serverRequest/resolved", requestId=request_id)
        await self._status("active")
        await self._tell("item/completed", item=item | {"status": "completed"})

    async def end_turn(self, status: str = "completed") -> None:
        message = _item("agentMessage", text=LAST_WORDS)
        self._turn["items"].append(message)
        self._turn |= {"status": status, "completedAt": int(time.time())}
        await self._tell("item/completed", item=message)
        await self._tell("turn/completed", turn=self._turn)
        await self._status("idle", then="thread/unsubscribe")

    async def unload(self) -> None:
        await self._status("notLoaded", then="thread/turns/list")
        await self._tell("thread/closed")
        del self._server.threads[self.id]

    async def _status(self, kind: str, *flags: str, then: str | None = None) -> None:
        """`then` is the call with which the client shows that it has heard."""
        self._server.transitions += 1
        self._record["status"] = {"type": kind, "activeFlags": list(flags)}
        self.called.clear()
        await self._tell("thread/status/changed", status=self._record["status"])
        if then:
            await asyncio.wait_for(self.called[then].wait(), 60)

    async def _tell(self, method: str, **params: object) -> None:
        event = {"method": method, "params": {"threadId": self.id, **params}}
        await self._server.send(event | {"emittedAtMs": int(time.time() * 1000)})


def _item(kind: str, **fields: object) -> Json:
    return {"type": kind, "id": str(uuid.uuid4()), **fields}
