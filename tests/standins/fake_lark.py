"""A strict loopback stand-in for Lark and Feishu: the HTTP API and the long connection.

Use ``async with FakeLark() as lark:`` and give the client ``lark.base_url`` as its domain.

Written from the source of lark-oapi 1.7.5 and the Open Platform's documentation. As on Lark, only
messages are redelivered; a press that is not answered in time fails for the user. Stricter on
purpose: only a few components of card JSON 2.0 are known, ``pings`` lists ``<at>`` tags and links
even in plain text, rate limits are exact, a ticket opens one connection, and a silent one is cut.

Taken from public reports: the codes for wrong credentials, that a repeated ``uuid`` is answered
with the first message, and that a redelivery may bear new ids. Invented: the wording of errors.
"""

import asyncio
import base64
import contextlib
import json
import math
import re
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from aiohttp import WSMsgType, web

from .lark_wire import Frame
from .service import Fault, Json, Refusal, SocketService, objects_in

APP_ID, APP_SECRET = "cli_loopback", "loopback-only-secret"
BOT, OPERATOR = "ou_bot", "ou_operator"
GROUP, UNJOINED, DM = "oc_ops", "oc_unjoined", "oc_operator"
SCOPES = ("im:message:send_as_bot", "im:message.p2p_msg:readonly", "im:chat:readonly")
SCOPES += ("im:message.group_at_msg:readonly", "im:message.group_msg")
SERVICE_ID, TOKEN_LASTS = 33554678, 7200

_LIVE = re.compile(r"<\s*(?:at|a|link|person)\b[^>]*>", re.IGNORECASE)
_PROPERTIES = {
    "plain_text": {"content"},
    "div": {"text"},
    "markdown": {"content"},
    "button": {"text", "type", "behaviors"},
    "column_set": {"flex_mode", "columns"},
    "column": {"width", "elements"},
}


class ApiError(Refusal):
    def __init__(self, code: int, msg: str, status: int = 400, reset: int = 0) -> None:
        headers = {"x-ogw-ratelimit-reset": str(reset)} if reset else {}
        super().__init__(code, status, {"code": code, "msg": msg}, headers)


def _too_fast(seconds: float) -> ApiError:
    return ApiError(99991400, "request trigger frequency limit", 429, math.ceil(seconds))


def _bad_card(why: str) -> ApiError:
    return ApiError(230099, f"Failed to create card content, ext={why}")


def checked_card(content: Any) -> Json:
    """Validate a card; return what a reader sees, and the pings that it could cause."""
    try:
        card = json.loads(content)
    except (TypeError, ValueError):
        raise ApiError(230001, "content is not a string in json format") from None
    if card.get("schema") != "2.0" or card.keys() - {"schema", "config", "header", "body"}:
        raise _bad_card("only card JSON 2.0 is modelled")
    if card.get("config", {}).get("update_multi") is False:
        raise _bad_card("update_multi must be true")
    elements = [node for node in objects_in(card) if "tag" in node]
    if not 1 <= len(elements) <= 200:
        raise _bad_card("ErrCode: 11310; element exceeds the limit")
    for element in elements:
        known = _PROPERTIES.get(element["tag"])
        if known is None or element.keys() - {"tag", *known}:
            raise _bad_card(f"unknown tag or property in {element['tag']}")
    marked_up = " ".join(element["content"] for element in elements if element["tag"] == "markdown")
    if not all(user.startswith(OPERATOR) for user in re.findall(r"<at id=(\w+)", marked_up)):
        raise _bad_card("ErrCode: 100290; there is an invalid user resource (at/person)")
    buttons = [
        {"label": button["text"]["content"], "value": button["behaviors"][0]["value"]}
        for button in elements
        if button["tag"] == "button"
    ]
    if not all(isinstance(button["value"], dict) for button in buttons):
        raise _bad_card("a callback's value must be an object")
    texts = [card["header"]["title"]] if "header" in card else []
    texts += [element["text"] for element in elements if element["tag"] == "div"]
    text = "\n".join(node["content"] for node in texts)
    return {"text": text, "buttons": buttons, "pings": _LIVE.findall(content)}


class FakeLark(SocketService):
    """One app's bot, in GROUP and in the operator's DM but not in UNJOINED."""

    controls = ("say", "delete", "press", "lose_acks", "expire_tokens", "disconnect")
    # `not_ok` is a refusal under HTTP 200.
    fault_kinds = ("429", "500", "busy", "audit", "drop", "hang", "lose", "not_ok")
    post_method = "send"  # a reply too; the others: patch, token, bot, member, endpoint, link

    def __init__(
        self,
        *,
        port: int = 0,
        flood: bool = True,
        ack_timeout: float = 3.0,
        retry_delays: Sequence[float] = (15, 300, 3600, 21600),
    ) -> None:
        super().__init__(port, flood, ack_timeout, retry_delays)
        self.app_id, self.app_secret, self.scopes = APP_ID, APP_SECRET, SCOPES
        self.ping_interval, self.frame_size, self.most_links = 90, 100_000, 50
        self.new_ids_on_retry = False
        self.issued: list[str] = []  # every token and ticket
        self.deliveries: list[Json] = []
        self.pings = 0
        self._tokens: dict[str, float] = {}  # and when each expires
        self._history: dict[str, Json] = {}
        self._uuids: dict[str, Json] = {}
        self._recent: dict[str, list[float]] = {}
        self._handlers: dict[object, Callable[[web.Request, Json], Json]] = {}  # by route
        self._last_time = 0

    # ---- controls ----

    async def say(
        self,
        text: str | Json,
        chat: str = GROUP,
        user: str = OPERATOR,
        parent: str | None = None,
        kind: str = "text",
        in_thread: bool = False,
    ) -> Json:
        """Write as a user. `@ou_x` mentions someone; any `kind` but text takes its content."""
        content = json.dumps({"text": text} if kind == "text" else text)
        named = list(dict.fromkeys(re.findall(r"@(ou_\w+)", content)))
        content = re.sub(r"@(ou_\w+)", lambda at: f"@_user_{named.index(at[1]) + 1}", content)
        message = self._new_message(chat, parent) | {"message_type": kind, "content": content}
        message["chat_type"] = "p2p" if chat == DM else "group"
        if in_thread:  # where every message replies to the first
            message |= {"thread_id": "omt_1", "parent_id": message["root_id"]}
        if named:
            message["mentions"] = [
                {"key": f"@_user_{number}", "id": {"open_id": who}, "name": who[3:].title()}
                for number, who in enumerate(named, 1)
            ]
        self._history[message["message_id"]] = message
        enough = {"im:message.p2p_msg:readonly" if chat == DM else "im:message.group_msg"}
        enough |= {"im:message.group_at_msg:readonly"} if BOT in named else set()
        if chat != UNJOINED and enough & set(self.scopes):
            sender = {"sender_id": {"open_id": user}, "sender_type": "user"}
            self._spawn(self._deliver({"sender": sender, "message": message}))
        return {"message_id": message["message_id"]}

    async def delete(self, message_id: str) -> None:
        """Recall a message. ``messages`` still lists it."""
        self._history[message_id]["deleted"] = True

    async def press(self, message_id: str, label: str, user: str = OPERATOR) -> Json:
        """Press a button that the card shows now, and wait for the answer."""
        message = self._history[message_id]
        value = {button["label"]: button["value"] for button in message["buttons"]}[label]
        event = {"operator": {"open_id": user}, "action": {"tag": "button", "value": value}}
        event["context"] = {"open_message_id": message_id, "open_chat_id": message["chat_id"]}
        return await self.offer(self._envelope("card.action.trigger", event))

    async def expire_tokens(self) -> None:
        self._tokens.clear()

    async def disconnect(self) -> None:
        for socket in list(self._sockets):
            await socket.close()

    async def send_raw(self, data: bytes) -> None:
        await self._sockets[0].send_bytes(data)

    def state(self) -> Json:
        return super().state() | {"pings": self.pings, "deliveries": self.deliveries}

    # ---- the long connection ----

    def _new_message(self, chat: str, parent: str | None) -> Json:
        self._last_time = max(self._last_time + 1, int(self.clock() * 1000))
        message = {"message_id": f"om_{uuid.uuid4().hex}", "chat_id": chat}
        if parent:
            message |= {
                "parent_id": parent,
                "root_id": self._history[parent].get("root_id", parent),
            }
        return message | {"create_time": str(self._last_time)}

    def _envelope(self, kind: str, event: Json) -> bytes:
        header = {"event_id": uuid.uuid4().hex, "event_type": kind, "app_id": self.app_id}
        header["create_time"] = str(int(self.clock() * 1000))
        whole = {"schema": "2.0", "header": header, "event": event}
        return json.dumps(whole, ensure_ascii=False).encode()

    async def _deliver(self, event: Json) -> None:
        payload = self._envelope("im.message.receive_v1", event)
        async for _ in self._attempts():
            if (await self.offer(payload))["ok"]:
                return
            if self.new_ids_on_retry:
                message = event["message"] | {"message_id": f"om_{uuid.uuid4().hex}"}
                self._history[message["message_id"]] = message
                payload = self._envelope("im.message.receive_v1", event | {"message": message})

    async def offer(self, payload: bytes) -> Json:
        """Send an event to ONE of the open connections, last part first, and await its answer."""
        self.deliveries.append(record := {"ok": False})
        if not self._sockets:
            return record
        key, size = uuid.uuid4().hex, self.frame_size
        parts = [payload[at : at + size] for at in range(0, len(payload), size)]
        headers = {"type": "event", "message_id": key, "trace_id": key, "sum": str(len(parts))}
        frames = [
            Frame(
                len(self.deliveries),
                2**63,
                SERVICE_ID,
                1,
                headers | {"seq": str(seq)},
                part,
                b"log",
            )
            for seq, part in enumerate(parts)
        ]

        async def send(socket: web.WebSocketResponse) -> None:
            for frame in reversed(frames):
                await socket.send_bytes(frame.encode())

        if answer := await self._exchange(key, send):
            answer.headers.pop("biz_rt", None)
            body = json.loads(answer.payload)
            echoed = answer == replace(frames[0], payload=answer.payload)
            record["ok"] = body["code"] == 200 and echoed
            record |= json.loads(base64.b64decode(body["data"])) if body.get("data") else {}
        return record

    def _client_config(self) -> Json:
        pauses = {"ReconnectCount": -1, "ReconnectInterval": 90, "ReconnectNonce": 25}
        return pauses | {"PingInterval": self.ping_interval}

    async def _serve_socket(self, request: web.Request) -> web.StreamResponse:
        self._begin_call("link")
        ticket = request.query.get("ticket", "")
        refusal = {"Handshake-Status": "514", "Handshake-Msg": "auth failed"}
        if ticket not in self._tickets or len(self._sockets) >= self.most_links:
            code = "1000040350" if ticket in self._tickets else "1000040344"
            return web.Response(status=403, headers=refusal | {"Handshake-Autherrcode": code})
        socket = await self._admit_socket(request)
        with self._in_use(socket):
            try:
                async with asyncio.timeout(self.ack_timeout + 30) as silence:
                    async for message in socket:
                        if message.type is not WSMsgType.BINARY:
                            break
                        await self._hear(socket, Frame.decode(message.data), silence)
            except TimeoutError:
                await socket.close()
        return socket

    async def _hear(
        self, socket: web.WebSocketResponse, frame: Frame, silence: asyncio.Timeout
    ) -> None:
        if (frame.method, frame.service, frame.headers) == (0, SERVICE_ID, {"type": "ping"}):
            self.pings += 1
            silence.reschedule(asyncio.get_running_loop().time() + 2 * self.ping_interval + 30)
            settings = json.dumps(self._client_config()).encode()
            with contextlib.suppress(ConnectionError):
                await socket.send_bytes(
                    replace(frame, headers={"type": "pong"}, payload=settings).encode()
                )
        else:
            self._acknowledge(frame.headers.get("message_id", ""), frame)

    # ---- the API ----

    def _token(self, _: web.Request, body: Json) -> Json:
        if body.get("app_id") != self.app_id:
            raise ApiError(10003, "invalid param", 200)
        if body.get("app_secret") != self.app_secret:
            raise ApiError(10014, "app secret invalid", 200)
        now = self.clock()
        token = next((token for token, end in self._tokens.items() if end - now > 1800), None)
        if token is None:
            self.issued.append(token := f"t-{uuid.uuid4().hex}")
            self._tokens[token] = now + TOKEN_LASTS
        return {"tenant_access_token": token, "expire": int(self._tokens[token] - now)}

    def _endpoint(self, _: web.Request, body: Json) -> Json:
        if (body.get("AppID"), body.get("AppSecret")) != (self.app_id, self.app_secret):
            raise ApiError(1000040343, "internal error", 200)
        self.issued.append(ticket := self._new_ticket())
        query = f"device_id=1&service_id={SERVICE_ID}&ticket={ticket}"
        url = f"ws://127.0.0.1:{self.port}/ws/v2?{query}"
        return {"data": {"URL": url, "ClientConfig": self._client_config()}}

    def _admit(self, request: web.Request, scope: str | None = None) -> None:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not token:
            raise ApiError(99991661, "Missing access token for authorization")
        if self._tokens.get(token, 0) <= self.clock():
            raise ApiError(99991663, f"Invalid access token for authorization: {token}")
        if scope and scope not in self.scopes:
            raise ApiError(99991672, f"One of the following scopes is required: [{scope}].")

    def _bot(self, request: web.Request, _: Json) -> Json:
        self._admit(request)
        return {"bot": {"activate_status": 2, "app_name": "Ops", "open_id": BOT}}

    def _member(self, request: web.Request, _: Json) -> Json:
        self._admit(request, "im:chat:readonly")
        if request.match_info["chat"] not in (GROUP, DM, UNJOINED):
            raise ApiError(232006, "Your request specifies a chat_id which is invalid.")
        return {"data": {"is_in_chat": request.match_info["chat"] != UNJOINED}}

    def _pace(self, target: str) -> None:
        """Five a second, for the posts to one chat and for the edits of one message."""
        times = self._recent.setdefault(target, [])
        if self._flood_wait(times, 5, 1):
            raise ApiError(230020, "This operation triggers the frequency limit.")
        times.append(time.time())

    def _named(self, request: web.Request) -> Json:
        if (message := self._history.get(request.match_info["id"])) is None:
            raise ApiError(230001, "invalid message_id")
        if message.get("deleted"):
            raise ApiError(230011, "The message is recalled.")
        return message

    def _card_in(self, request: web.Request, body: Json) -> Json:
        if (request.content_length or 0) > 30_000:
            raise ApiError(230025, "The length of the message content reaches its limit.")
        return checked_card(body.get("content"))

    def _send(self, request: web.Request, body: Json) -> Json:
        self._admit(request, "im:message:send_as_bot")
        parent = self._named(request) if "id" in request.match_info else {}
        if not parent and request.query.get("receive_id_type") != "chat_id":
            raise ApiError(99992402, "field validation failed")
        chat = parent.get("chat_id") or body.get("receive_id")
        if chat == UNJOINED:
            raise ApiError(230002, "The bot can not be outside the group.")
        if chat not in (GROUP, DM):
            raise ApiError(230001, "invalid request parameter, ext=invalid receive_id")
        if body.get("msg_type") != "interactive" or len(body.get("uuid", "")) > 50:
            raise ApiError(230001, "Your request contains an invalid request parameter.")
        shown = self._card_in(request, body)
        self._pace(chat)
        first = self._uuids.get(body.get("uuid", ""))
        if first and self.clock() - int(first["create_time"]) / 1000 < 3600:
            return {"data": first}
        message = self._new_message(chat, parent.get("message_id")) | {"msg_type": "interactive"}
        self.messages.append(record := message | shown | {"at": time.time(), "edits": 0})
        self._history[message["message_id"]] = record
        if body.get("uuid"):
            self._uuids[body["uuid"]] = message
        return {"data": message}

    def _patch(self, request: web.Request, body: Json) -> Json:
        self._admit(request, "im:message:send_as_bot")
        message = self._named(request)
        if "edits" not in message:
            raise ApiError(230012, "Bot is NOT the sender of the message.")
        if self.clock() - int(message["create_time"]) / 1000 > 14 * 86400:
            raise ApiError(230031, "Message can only be modified within 14 days after sending.")
        shown = self._card_in(request, body)
        self._pace(message["message_id"])
        message |= shown | {"edits": message["edits"] + 1}
        return {"data": {}}

    def _pin(self, request: web.Request, body: Json) -> Json:
        self._admit(request, "im:message:send_as_bot")
        if (message := self._history.get(body.get("message_id", ""))) is None:
            raise ApiError(230001, "invalid message_id")
        message["pins"] = message.get("pins", 0) + 1
        return {"data": {"pin": {"message_id": message["message_id"]}}}

    # ---- HTTP ----

    def _method(self, request: web.Request) -> str:
        return self._handlers[request.match_info.route].__name__.lstrip("_")

    async def _answer(self, request: web.Request, call: Json, fault: Fault | None) -> web.Response:
        kind = fault and fault.kind
        refusals = {
            "429": _too_fast(fault.seconds if fault else 0),
            "500": ApiError(2200, "Internal Error", 500),
            "lose": ApiError(2200, "Internal Error", 500),
            "busy": ApiError(230049, "The message is being sent."),
            "audit": ApiError(230028, "The messages do NOT pass the audit."),
            "not_ok": ApiError(99991401, "ip is denied by app setting", 200),
        }
        if kind in refusals:
            raise refusals[kind]
        # The vendor's client asks for its token without a content type.
        if call["method"] in ("send", "patch") and request.content_type != "application/json":
            raise ApiError(9499, "Bad Request")
        body = await request.json() if request.method != "GET" else {}
        result = self._handlers[request.match_info.route](request, body)
        return web.json_response({"code": 0, "msg": "success"} | result)

    def _route(self, router: web.UrlDispatcher) -> None:
        router.add_get("/ws/v2", self._serve_socket)
        for method, path, handle in (
            ("POST", "/callback/ws/endpoint", self._endpoint),
            ("POST", "/open-apis/auth/v3/tenant_access_token/internal", self._token),
            ("GET", "/open-apis/bot/v3/info", self._bot),
            ("GET", "/open-apis/im/v1/chats/{chat}/members/is_in_chat", self._member),
            ("POST", "/open-apis/im/v1/messages", self._send),
            ("POST", "/open-apis/im/v1/messages/{id}/reply", self._send),
            ("POST", "/open-apis/im/v1/pins", self._pin),
            ("PATCH", "/open-apis/im/v1/messages/{id}", self._patch),
        ):
            self._handlers[router.add_route(method, path, self._serve_api)] = handle


if __name__ == "__main__":
    FakeLark.serve("app_id", "app_secret")
