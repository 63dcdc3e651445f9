"""Serves A2A on loopback, inside the daemon's loop: the agent card, and every request's checks."""

import asyncio
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import uvicorn
from a2a.server.context import ServerCallContext
from a2a.server.routes import create_agent_card_routes
from a2a.server.routes.common import DefaultServerCallContextBuilder
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.types import a2a_pb2 as a2a
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from ....supervisor.model.enums import ErrorCode
from ....templates.words import say
from ...config.schema import A2aTable
from .. import loopback
from .a2a_tasks import Handler, Tasks
from .service import Service
from .tokens import Tokens

log = logging.getLogger(__name__)

LARGEST_BODY = 64_000
# The SDK words these with an exception's text.
_REWORDED = {-32700: "not_a2a", -32600: "not_a2a", -32602: "not_a2a", -32603: "internal"}


class _Embedded(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the daemon's

    async def main_loop(self) -> None:
        """Runs until it is cancelled, where uvicorn's would look at a flag ten times a second."""
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()


class Server:
    def __init__(self, service: Service, table: A2aTable, state_dir: Path) -> None:
        self.tasks, self._tokens = Tasks(service), Tokens(state_dir)
        self._port, self._handler = table.port, Handler(service, self.tasks)
        for name in ("a2a", "uvicorn"):  # they would log what a caller sent, token and all
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)

    async def run(self) -> None:
        with await loopback.listen(self._port, self._port_taken) as listener:
            url = f"{loopback.url_of(listener)}/"
            config = uvicorn.Config(
                _application(self._handler, self._tokens, url),
                http="h11",
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=1,
            )
            log.info("A2A is at %s", url)
            await _Embedded(config).serve([listener])

    def _port_taken(self, error: str) -> None:
        log.warning("%s", say("peers.port_taken", port=self._port, error=error))


def _card(url: str) -> a2a.AgentCard:
    bearer = a2a.HTTPAuthSecurityScheme(scheme="Bearer", description=say("peers.card_token"))
    skill = a2a.AgentSkill(
        id="escalations", name="Escalations", description=say("peers.card_skill"), tags=["paging"]
    )
    return a2a.AgentCard(
        name="Threadwarden",
        description=say("peers.card"),
        version=version("threadwarden"),
        supported_interfaces=[
            a2a.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=a2a.AgentCapabilities(streaming=False, push_notifications=False),
        security_schemes={"token": a2a.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[a2a.SecurityRequirement(schemes={"token": a2a.StringList()})],
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[skill],
    )


class _WithPeer(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state["peer"] = request.scope["peer"]
        return context


def _in_our_words(response: Response) -> Response:
    reply = json.loads(bytes(response.body))
    error = reply.get("error") or {}
    ours = error.get("message", "").partition(":")[0] in set(ErrorCode)
    if ours or error.get("code") not in _REWORDED:
        return response
    if _REWORDED[error["code"]] == "internal":
        log.error("An A2A request failed: %s", error.get("message"))
    message = say(f"peers.{_REWORDED[error['code']]}")
    return JSONResponse(reply | {"error": {"code": error["code"], "message": message}})


def _refusal(request: Request) -> Response | None:
    """Refuses with no body, so that a caller without a token does not learn what listens here."""
    headers = request.headers
    if not loopback.HOST_HEADER.fullmatch(headers.get("host", "").lower()) or "origin" in headers:
        return Response(status_code=403)
    if request.scope["peer"] is None:
        return Response(status_code=401, headers={"WWW-Authenticate": "Bearer"})
    if "transfer-encoding" in headers:
        return Response(status_code=411)
    if int(headers.get("content-length", 0)) > LARGEST_BODY:
        return Response(status_code=413)
    return None


def _application(handler: Handler, tokens: Tokens, url: str) -> ASGIApp:
    dispatcher = JsonRpcDispatcher(handler, _WithPeer())

    async def call(request: Request) -> Response:
        return _in_our_words(await dispatcher.handle_requests(request))

    router = Router([*create_agent_card_routes(_card(url)), Route("/", call, methods=["POST"])])

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        scope["peer"] = tokens.holder(loopback.bearer(request.headers))
        await (_refusal(request) or router)(scope, receive, send)

    return guarded
