"""The board's addresses."""

import asyncio
import json
from contextlib import aclosing, suppress
from importlib.resources import files
from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, Field

from ....adapters.catalog.records import Query
from ...commands.context import Bot
from ...commands.health import Health
from ...config.monitoring import WebTable
from ...paging.cards import Viewer
from . import actions, guards, metrics, sessions
from .feed import Feed
from .guards import refuse, token_of
from .logins import Logins
from .morning import Wish
from .parts import Parts

IN_FULL = 12_000  # the most that a person can be asked to approve on the board
LARGEST_REQUEST = 64 * 1024
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


class _Link(BaseModel):
    code: Annotated[str, Field(max_length=200)]


class Routes:
    def __init__(self, bot: Bot, table: WebTable, health: Health) -> None:
        self._bot, self._tunnel, self._health = bot, table.url, health
        self._reader = Viewer(table.excerpts, "threadwarden ", IN_FULL)
        self._metrics = metrics.Metrics(bot, health)
        self.logins = Logins(bot.engine)
        self.feed = Feed(bot, Parts(bot.engine, self._reader))
        # Read once: no request names a path on disk.
        self._files = {
            file.name: (file.read_bytes(), _TYPES[suffix])
            for file in (files(__package__ or "") / "static").iterdir()
            if (suffix := file.name.rpartition(".")[2]) in _TYPES
        }

    def application(self) -> web.Application:
        public = frozenset({self._file, self._healthz, self._scrape, self._login})
        app = web.Application(
            middlewares=[guards.guard(self.logins, self._tunnel, public)],
            client_max_size=LARGEST_REQUEST,
        )
        app.on_response_prepare.append(guards.add_headers)
        app.add_routes(
            [
                web.get("/", self._file),
                web.get("/static/{name}", self._file),
                web.get("/healthz", self._healthz),
                web.get("/metrics", self._scrape),
                web.post("/api/login", self._login),
                web.post("/api/logout", self._logout),
                web.post("/api/stream", self._stream),
                web.post("/api/press", self._press),
                web.post("/api/catalog", self._catalog),
            ]
        )
        return app

    async def _file(self, request: web.Request) -> web.Response:
        if found := self._files.get(request.match_info.get("name", "index.html")):
            return web.Response(body=found[0], content_type=found[1], charset="utf-8")
        raise web.HTTPNotFound

    async def _healthz(self, _: web.Request) -> web.Response:
        reasons = self._health.reasons()
        body = {"ok": not reasons, "reasons": reasons}
        return web.json_response(body, status=503 if reasons else 200)

    async def _scrape(self, request: web.Request) -> web.Response:
        if not self.logins.admits_scraper(token_of(request)):
            return refuse(401, "no_scraper")
        headers = {"Content-Type": metrics.CONTENT_TYPE}
        return web.Response(body=self._metrics.render(), headers=headers)

    async def _login(self, request: web.Request) -> web.Response:
        token = self.logins.redeem(_Link.model_validate_json(await request.read()).code)
        return web.json_response({"ok": True, "token": token}) if token else refuse(401, "bad_link")

    async def _logout(self, request: web.Request) -> web.Response:
        self.logins.sign_out(token_of(request))
        self.feed.wake_all()
        return web.json_response({"ok": True})

    async def _press(self, request: web.Request) -> web.Response:
        press = actions.Press.model_validate_json(await request.read())
        # A phone that loses its signal must not leave the command half done.
        result = await asyncio.shield(actions.carry_out(self._bot, self._reader, press))
        self.feed.wake_all()  # a refusal changes no thread, but its log
        return web.json_response(result, status=200 if result["ok"] else 409)

    async def _catalog(self, request: web.Request) -> web.Response:
        query = Query.model_validate_json(await request.read())
        result = await sessions.listed(self._bot, self._reader, query)
        return web.json_response(result, status=200 if result["ok"] else 400)

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        wish = Wish.model_validate_json(await request.read())
        if self.feed.full:
            return refuse(503, "too_many")
        headers = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        response = web.StreamResponse(headers=headers)
        with suppress(ConnectionError):
            await response.prepare(request)
            async with aclosing(self.feed.updates(wish)) as updates:
                async for update in updates:
                    if not self.logins.admits(token_of(request)):
                        break
                    line = json.dumps(update, separators=(",", ":"))
                    await response.write(f"data: {line}\n\n".encode())
        return response
