"""Serves the board's routes on loopback, and answers the command line's `board`."""

import asyncio
import json
import logging
from contextlib import aclosing, suppress
from importlib.resources import files
from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, Field

from ....adapters.catalog.records import Query
from ....supervisor.model.enums import ErrorCode, Refusal
from ....supervisor.model.verbs import Verb
from ....templates.untrusted import visible
from ....templates.words import say
from ...commands import dispatch
from ...commands.context import Bot, Reply, said
from ...commands.health import Health
from ...config.schema import WebTable
from ...engine.views import Json
from ...paging.quoting import Viewer
from .. import loopback
from ..loopback import bearer
from . import access, actions, diffs, metrics
from .access import LINK_LASTS, Logins, refuse
from .feed import MOST_OPEN, Feed
from .tasks import Additions, NewTask
from .views import About, Wish, ending, tail

log = logging.getLogger(__name__)
# aiohttp would log a broken request's lines, token and all. `access.guard` logs our own failures.
_unlogged = logging.Logger("unlogged", logging.CRITICAL + 1)

IN_FULL = 12_000  # the most that a person can be asked to approve on the board
LARGEST_REQUEST = 64 * 1024
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}

_TEXTS = ("name", "cwd", "gitBranch", "status")


class _Link(BaseModel):
    code: Annotated[str, Field(max_length=200)]


class Server:
    def __init__(self, bot: Bot, table: WebTable, health: Health) -> None:
        self._bot, self._port, self._tunnel, self._health = bot, table.port, table.url, health
        self._address, self._problem, self._tried = "", "", asyncio.Event()
        self._viewer = Viewer(table.excerpts, "threadwarden ", IN_FULL)
        self._metrics = metrics.Metrics(bot, health)
        self._logins = Logins(bot.engine)
        self._feed = Feed(bot, self._viewer)
        self._additions = Additions(bot)
        # Read once: no request names a path on disk.
        self._files = {
            file.name: (file.read_bytes(), _TYPES[suffix])
            for file in (files(__package__ or "") / "static").iterdir()
            if (suffix := file.name.rpartition(".")[2]) in _TYPES
        }

    async def run(self) -> None:
        runner = web.AppRunner(
            self._application(),
            access_log=None,
            logger=_unlogged,
            handler_cancellation=True,  # a page that has gone frees its stream at once
            shutdown_timeout=0.1,
        )
        await runner.setup()
        try:
            listener = await loopback.listen(self._port, self._port_taken)
            await web.SockSite(runner, listener).start()
            self._address, self._problem = loopback.url_of(listener), ""
            log.info("The board is at %s; `threadwarden board` signs you in", self._address)
            self._tried.set()
            await asyncio.Event().wait()
        finally:
            self._logins.sign_all_out()  # before the port is free for anyone
            await runner.cleanup()

    def _port_taken(self, error: str) -> None:
        self._problem = say("board.port_taken", port=self._port, error=error)
        log.warning("%s", self._problem)
        self._tried.set()

    async def answer(self, arguments: list[str]) -> Reply:
        """Answers the `board` command. `bot/cli/client.py` says why it sends only a hash."""
        await self._tried.wait()
        logins = self._logins
        match arguments:
            case ["sign-out", _]:
                total = logins.sign_all_out()
                self._bot.changes.reset()  # wakes every stream, to end those signed out
                return said(say("board.signed_out", total=total), signedOut=total)
            case ["metrics-token", hashed]:
                logins.expect_scraper(hashed)
                return said("")
            case ["link", _] if self._problem:
                raise Refusal(ErrorCode.STATE_UNAVAILABLE, "board_down", problem=self._problem)
            case ["link", hashed]:
                logins.expect_link(hashed)
                addresses = list(filter(None, [self._address, self._tunnel]))
                text = say("board.link", addresses=addresses, seconds=LINK_LASTS)
                return said(text, addresses=addresses, expiresIn=LINK_LASTS)
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "usage", verb=Verb.HELP, given="board")

    def _application(self) -> web.Application:
        public = frozenset({self._file, self._healthz, self._scrape, self._login})
        app = web.Application(
            middlewares=[access.guard(self._logins, self._tunnel, public)],
            client_max_size=LARGEST_REQUEST,
        )
        app.on_response_prepare.append(access.add_headers)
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
                web.post("/api/add", self._add),
                web.post("/api/tail", self._tail),
                web.post("/api/ending", self._ending),
                web.post("/api/diff", self._diff),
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
        if not self._logins.admits_scraper(bearer(request.headers)):
            return refuse(401, "no_scraper")
        headers = {"Content-Type": metrics.CONTENT_TYPE}
        return web.Response(body=self._metrics.render(), headers=headers)

    async def _login(self, request: web.Request) -> web.Response:
        token = self._logins.redeem(_Link.model_validate_json(await request.read()).code)
        return web.json_response({"ok": True, "token": token}) if token else refuse(401, "bad_link")

    async def _logout(self, request: web.Request) -> web.Response:
        self._logins.sign_out(bearer(request.headers))
        self._bot.changes.reset()  # wakes every stream, to end those signed out
        return web.json_response({"ok": True})

    async def _press(self, request: web.Request) -> web.Response:
        press = actions.Press.model_validate_json(await request.read())
        # A phone that loses its signal must not leave the command half done.
        origin = self._bot.local_origin(actions.CHANNEL, self._viewer)
        result = await asyncio.shield(actions.carry_out(self._bot, press, origin))
        if press.thread in self._bot.engine.watches:
            self._bot.changes.mark(press.thread)  # a refusal changes no thread, but its log
        return web.json_response(result, status=200 if result["ok"] else 409)

    async def _add(self, request: web.Request) -> web.Response:
        new = NewTask.model_validate_json(await request.read())
        origin = self._bot.local_origin(actions.CHANNEL, self._viewer)
        result = await self._additions.add(new, origin)
        return web.json_response(result, status=200 if result["ok"] else 409)

    async def _tail(self, request: web.Request) -> web.Response:
        about = About.model_validate_json(await request.read())
        origin = self._bot.local_origin(actions.CHANNEL, self._viewer)
        result = await tail(self._bot, about, origin)
        return web.json_response(result, status=200 if result["ok"] else 409)

    async def _ending(self, request: web.Request) -> web.Response:
        about = About.model_validate_json(await request.read())
        return web.json_response({"ok": True, "text": ending(self._bot, about)})

    async def _diff(self, request: web.Request) -> web.Response:
        about = About.model_validate_json(await request.read())
        origin = self._bot.local_origin(actions.CHANNEL, self._viewer)
        result = await diffs.diff(self._bot, about, origin)
        return web.json_response(result, status=200 if result["ok"] else 409)

    async def _catalog(self, request: web.Request) -> web.Response:
        query = Query.model_validate_json(await request.read())
        result = await _sessions(self._bot, self._viewer, query)
        return web.json_response(result, status=200 if result["ok"] else 400)

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        wish = Wish.model_validate_json(await request.read())
        if self._feed.open >= MOST_OPEN:
            return refuse(503, "too_many")
        headers = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        response = web.StreamResponse(headers=headers)
        with suppress(ConnectionError):
            await response.prepare(request)
            async with aclosing(self._feed.updates(wish)) as updates:
                async for update in updates:
                    if not self._logins.admits(bearer(request.headers)):
                        break
                    line = json.dumps(update, separators=(",", ":"))
                    await response.write(f"data: {line}\n\n".encode())
        return response


async def _sessions(bot: Bot, viewer: Viewer, query: Query) -> Json:
    """Queries the catalog, spells out hidden characters, and links the watched threads."""
    try:
        result = await bot.catalog.query(query)
    except Refusal as refusal:
        error = dispatch.refusal_reply(refusal, bot.local_origin(actions.CHANNEL, viewer)).data[
            "error"
        ]
        return {"ok": False, "message": error["message"]}
    for host in result["hosts"]:
        host["label"] = visible(host["label"])
        for session in host["sessions"]:
            session.update({name: visible(session[name]) for name in _TEXTS if name in session})
            if (watch := bot.engine.find(host["hostId"], session["threadId"])) and watch.watched:
                # The catalog's own server has loaded nothing, so it calls every thread stored.
                session.update(handle=watch.handle, status=watch.state)
    return {"ok": True} | result
