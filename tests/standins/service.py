"""What the chat stand-ins share: a loopback server that can fail, and a port to control it by.

Control is on a second port, so it survives an outage. ``POST <control_url>/<name>`` with a JSON
object calls the method of that name in ``controls``; ``GET <control_url>/state`` returns
``state()``. ``python -m standins.fake_slack`` in ``tests`` runs that stand-in alone.

A stand-in adds its routes, which lead to ``_serve_api``, and answers each call in ``_answer``.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import math
import time
import uuid
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Coroutine,
    Iterator,
    Sequence,
)
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from aiohttp import web

Json = dict[str, Any]
LATE = ("late_500", "late_502", "late_503", "late_504")


@dataclass
class Fault:
    method: str
    kind: str
    times: int
    seconds: float
    if_taken: bool = False


class Refusal(Exception):
    """An error in the chat's own form. ``calls`` records its ``label``."""

    def __init__(self, label: object, status: int, body: Json, headers: Json | None = None) -> None:
        self.label, self.status, self.body, self.headers = label, status, body, headers


def objects_in(node: Any) -> Iterator[Json]:
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from objects_in(child)


async def read_params(request: web.Request, is_json: bool, nested: Collection[str]) -> Json:
    """The query and the body. A form holds its ``nested`` fields as JSON. Raises ``ValueError``."""
    params: Json = {**request.query, **await (request.json() if is_json else request.post())}
    return params | {n: json.loads(params[n]) for n in nested if isinstance(params.get(n), str)}


class Service:
    controls: ClassVar[tuple[str, ...]]
    fault_kinds: ClassVar[tuple[str, ...]]
    post_method: ClassVar[str]
    base_path: ClassVar[str] = ""

    def __init__(self, port: int, flood: bool) -> None:
        self.port, self.base_url, self.control_url = port, "", ""
        self.flood = flood  # whether the chat's rate limits apply
        self.clock: Callable[[], float] = time.time  # dates messages
        self.messages: list[Json] = []  # what the bot posted
        self.calls: list[Json] = []  # each request and its outcome
        self._faults: list[Fault] = []
        self._tasks: set[asyncio.Task[Any]] = set()

    def state(self) -> Json:
        return {"messages": self.messages, "calls": self.calls}

    async def fault(
        self,
        kind: str,
        method: str = "",
        times: int = 1,
        seconds: float = 1,
        if_taken: bool = False,
    ) -> None:
        """Spoil the next calls. ``drop`` and ``hang`` take effect, ``lose`` not; none answers.

        ``late_502`` and the like take effect, and then answer with that status. With ``if_taken``,
        a call that is refused anyway gets its refusal, and does not count.
        """
        if kind not in (*self.fault_kinds, *LATE):
            raise ValueError(f"unknown fault {kind!r}")
        method = (method or self.post_method).lower()
        self._faults.append(Fault(method, kind, times, seconds, if_taken))

    def mend(self) -> None:
        """Cancel the faults that have not struck yet."""
        self._faults.clear()

    async def outage(self, on: bool = True) -> None:
        """Cut open connections and refuse new ones, or come back on the same port."""
        assert self._api.server is not None
        if on:
            self._listener.close()
            for connection in self._api.server.connections:
                if connection.transport:
                    connection.transport.abort()
        elif not self._listener.is_serving():
            await self._listen()

    def _route(self, router: web.UrlDispatcher) -> None:
        raise NotImplementedError

    def _method(self, request: web.Request) -> str:
        return request.match_info["method"]

    async def _answer(self, request: web.Request, call: Json, fault: Fault | None) -> web.Response:
        """Raises ``Refusal``. Deals with the faults that strike before a call takes effect."""
        raise NotImplementedError

    def _flood_wait(self, times: Sequence[float], limit: int, window: float) -> int:
        """The seconds until another call is allowed, given the times of the earlier ones."""
        if not self.flood or len(times) < limit:
            return 0
        return max(0, math.ceil(times[-limit] + window - time.time()))

    def _begin_call(self, method: str) -> tuple[Json, Fault | None]:
        """Record a call, and take the fault that strikes it."""
        self.calls.append(call := {"at": time.time(), "method": method})
        fault = next((f for f in self._faults if f.method == method.lower() and f.times > 0), None)
        if fault:
            fault.times -= 1
            call["fault"] = fault.kind
        return call, fault

    async def _serve_api(self, request: web.Request) -> web.Response:
        call, fault = self._begin_call(self._method(request))
        try:
            response = await self._answer(request, call, fault)
        except Refusal as error:
            call["error"] = error.label
            response = web.json_response(error.body, status=error.status, headers=error.headers)
        if fault and fault.if_taken and "error" in call:
            fault.times += 1
            del call["fault"]
        elif fault and fault.kind in LATE:
            return web.Response(status=int(fault.kind[-3:]), text="<h1>Server Error</h1>")
        elif fault and fault.kind in ("drop", "hang", "lose"):
            await asyncio.sleep(fault.seconds if fault.kind == "hang" else 0)
            if request.transport:
                request.transport.abort()
        return response

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _serve_control(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        if name == "state":
            return web.json_response(self.state())
        if name not in (*self.controls, "fault", "outage") or request.method != "POST":
            raise web.HTTPNotFound
        try:
            arguments = await request.json() if request.can_read_body else {}
            return web.json_response(await getattr(self, name)(**arguments))
        except (KeyError, TypeError, ValueError) as error:
            return web.json_response({"error": repr(error)}, status=400)

    async def _listen(self) -> None:
        assert self._api.server is not None
        loop = asyncio.get_running_loop()
        self._listener = await loop.create_server(self._api.server, "127.0.0.1", self.port)
        self.port = self._listener.sockets[0].getsockname()[1]

    async def __aenter__(self) -> Self:
        api, control = web.Application(), web.Application()
        self._route(api.router)
        control.router.add_route("*", "/{name}", self._serve_control)
        self._api = web.AppRunner(api, access_log=None, handler_cancellation=True)
        self._control = web.AppRunner(control, access_log=None)
        await self._api.setup()
        await self._control.setup()
        await self._listen()
        await web.TCPSite(self._control, "127.0.0.1", 0).start()
        self.base_url = f"http://127.0.0.1:{self.port}{self.base_path}"
        self.control_url = f"http://127.0.0.1:{self._control.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await self.outage()
        await self._api.cleanup()
        await self._control.cleanup()

    @classmethod
    def serve(cls, *secrets: str, **lists: type) -> None:
        """Run alone until Ctrl-C, after printing one JSON line with the URLs and these fields.

        ``lists`` names further options, each with the type of its items.
        """
        parser = argparse.ArgumentParser(
            description=cls.__doc__, argument_default=argparse.SUPPRESS
        )
        parser.add_argument("--port", type=int)
        parser.add_argument("--no-flood", dest="flood", action="store_false")
        for name, kind in lists.items():
            parser.add_argument(f"--{name.replace('_', '-')}", nargs="+", type=kind)

        async def for_ever() -> None:
            async with cls(**vars(parser.parse_args())) as service:
                names = ("base_url", "control_url", *secrets)
                print(json.dumps({name: getattr(service, name) for name in names}), flush=True)
                await asyncio.Event().wait()

        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(for_ever())


class SocketService(Service):
    """One that pushes events through WebSockets, each by a task that lives until it is answered."""

    def __init__(
        self, port: int, flood: bool, ack_timeout: float, retry_delays: Sequence[float]
    ) -> None:
        super().__init__(port, flood)
        self.ack_timeout, self.retry_delays, self.links_opened = ack_timeout, retry_delays, 0
        self._sockets: list[web.WebSocketResponse] = []
        self._tickets: set[str] = set()  # each opens one connection
        self._acks: dict[str, asyncio.Future[Any]] = {}
        self._turn, self._acks_to_lose = itertools.count(), 0

    def state(self) -> Json:
        return super().state() | {"connections": len(self._sockets)}

    async def lose_acks(self, times: int = 1) -> None:
        """Ignore the next acknowledgements, so an event the bot handled comes again."""
        self._acks_to_lose = times

    async def outage(self, on: bool = True) -> None:
        if on:
            self._sockets.clear()
        await super().outage(on)

    @property
    def all_confirmed(self) -> bool:
        """No event is waiting to be acknowledged or delivered again."""
        return not self._tasks

    def _new_ticket(self) -> str:
        self._tickets.add(ticket := uuid.uuid4().hex)
        return ticket

    async def _admit_socket(self, request: web.Request) -> web.WebSocketResponse:
        self._tickets.remove(request.query["ticket"])
        await (socket := web.WebSocketResponse()).prepare(request)
        return socket

    @contextlib.contextmanager
    def _in_use(self, socket: web.WebSocketResponse) -> Iterator[None]:
        self._sockets.append(socket)
        self.links_opened += 1
        try:
            yield
        finally:
            if socket in self._sockets:
                self._sockets.remove(socket)

    async def _exchange(
        self, key: str, send: Callable[[web.WebSocketResponse], Awaitable[None]]
    ) -> Any:
        """Send through ONE of the open connections. Returns the acknowledgement, or None."""
        ack = self._acks[key] = asyncio.get_running_loop().create_future()
        try:
            await send(self._sockets[next(self._turn) % len(self._sockets)])
            return await asyncio.wait_for(ack, self.ack_timeout)
        except (TimeoutError, ConnectionError):
            return None
        finally:
            del self._acks[key]

    def _acknowledge(self, key: str, answer: Any) -> None:
        ack = self._acks.get(key)
        if ack and self._acks_to_lose:
            self._acks_to_lose -= 1
        elif ack and not ack.done():
            ack.set_result(answer)

    async def _attempts(self) -> AsyncIterator[int]:
        """Waits for each try at delivering one event."""
        for attempt, delay in enumerate((0, *self.retry_delays)):
            await asyncio.sleep(delay)
            yield attempt
