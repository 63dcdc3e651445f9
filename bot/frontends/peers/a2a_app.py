"""The A2A web application: the card, the methods, and what every request passes first."""

import json
import logging
import re
from importlib.metadata import version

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
from .a2a_handler import Handler
from .tokens import Tokens

log = logging.getLogger(__name__)

LARGEST_BODY = 64_000
# Any port, since a tunnel may have its own. DNS rebinding needs a name of the attacker's.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
# The SDK words these with an exception's text.
_REWORDED = {-32700: "not_a2a", -32600: "not_a2a", -32602: "not_a2a", -32603: "internal"}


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
    """With no body: a caller without credentials is not even told what listens here."""
    headers = request.headers
    if not _LOOPBACK.fullmatch(headers.get("host", "").lower()) or "origin" in headers:
        return Response(status_code=403)
    if request.scope["peer"] is None:
        return Response(status_code=401, headers={"WWW-Authenticate": "Bearer"})
    if "transfer-encoding" in headers:
        return Response(status_code=411)
    if int(headers.get("content-length", 0)) > LARGEST_BODY:
        return Response(status_code=413)
    return None


def application(handler: Handler, tokens: Tokens, url: str) -> ASGIApp:
    dispatcher = JsonRpcDispatcher(handler, _WithPeer())

    async def call(request: Request) -> Response:
        return _in_our_words(await dispatcher.handle_requests(request))

    router = Router([*create_agent_card_routes(_card(url)), Route("/", call, methods=["POST"])])

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        scope["peer"] = tokens.holder(token.strip()) if scheme.lower() == "bearer" else None
        await (_refusal(request) or router)(scope, receive, send)

    return guarded
