"""Lark's HTTP API: the tenant token, and what each failure says about a send.

Lark's own error texts can quote a token, so a problem carries only the code.
"""

import asyncio
import json
import re
import time
from collections.abc import Mapping

from ...problems import Problem
from .. import RATE_LIMITED, Json, MaybeSent, NotSent, Unsendable, http, repeatable

RENEW_EARLY = 600  # in a token's last half hour, Lark hands out the next
_STILL_SENDING = 230049
_TOO_FAST = {99991400, 230020, 11020, 11021}
_STALE_TOKEN = {99991661, 99991663, 99991664, 99991665, 99991668}
_BAD_SECRET = {10003, 10014, 10015}
_NO_SCOPE = {99991672, 230027}
_NO_BOT = 230006
_BAD_CHAT = {230002, 230013, 230018, 230029, 230034, 230035, 230038, 230053}
_BAD_CHAT |= {232006, 232009, 232010, 232011}
_BAD_CONTENT = {230001, 230022, 230025, 230028}
_BAD_CARD = 230099
_ABOUT_MESSAGES = range(230000, 231000)


class _StaleToken(NotSent):
    pass


class BadCard(Unsendable):
    """Lark refused the card, perhaps for a mention of someone whom the app does not know."""


def link_problem(detail: str) -> Problem:
    return Problem("lark_link", detail, harmless=True)


def as_json(value: object) -> str:
    """Writes compact, unescaped JSON, since Lark's limits count the bytes of the request."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _sorted_error(status: int, headers: Mapping[str, str], body: Json, path: str) -> Exception:
    code, words = body.get("code"), str(body.get("msg"))
    detail = f"code {code}" if code else f"HTTP {status}"
    if status == 429 or code in _TOO_FAST:
        wait = headers.get("x-ogw-ratelimit-reset", "")
        return NotSent(RATE_LIMITED, max(int(wait), 1) if wait.isdecimal() else 1)
    if status >= 500 or code == _STILL_SENDING or (status == 200 and not code):
        return MaybeSent(detail)
    if not code:
        return NotSent(Problem("unreachable", detail))
    if code in _STALE_TOKEN:
        return _StaleToken(Problem("lark_refused", detail))
    if code in _BAD_SECRET:
        return NotSent(Problem("lark_secret", detail, fatal=True))
    if code in _NO_SCOPE:
        scopes = dict.fromkeys(re.findall(r"\bim:[\w.:]*\w", words))
        return NotSent(Problem("lark_scope", " or ".join(scopes) or detail))
    if code == _NO_BOT:
        return NotSent(Problem("lark_bot", detail))
    # A wrong chat id can come as a mere bad parameter, and must not cost the page.
    if code in _BAD_CHAT or "receive_id" in words:
        return NotSent(Problem("lark_chat", detail))
    if code == _BAD_CARD:
        return BadCard(detail)
    # A reply or an edit also fails with the message that it names: recalled, too old, hidden.
    if code in _BAD_CONTENT or (code in _ABOUT_MESSAGES and "/messages/" in path):
        return Unsendable(detail)
    return NotSent(Problem("lark_refused", detail))


class Api:
    def __init__(self, app_id: str, app_secret: str, url: str) -> None:
        self._app_id, self._app_secret, self._url = app_id, app_secret, url
        self.session = http.session()
        self._token, self._good_until = "", 0.0
        self._renewing = asyncio.Lock()

    async def call(self, method: str, path: str, body: Json | None = None) -> Json:
        path = f"/open-apis/{path}"
        try:
            return await self._request(method, path, body, await self._tenant_token())
        except _StaleToken:
            self._good_until = 0
            return await self._request(method, path, body, await self._tenant_token())

    async def read(self, path: str) -> Json:
        with repeatable():
            return await self.call("GET", path)

    async def endpoint(self) -> Json:
        """Where to open the long connection. Its `URL` holds a ticket."""
        credentials = {"AppID": self._app_id, "AppSecret": self._app_secret}
        try:
            data = (await self._log_in("/callback/ws/endpoint", credentials)).get("data")
        except NotSent as refusal:
            if refusal.problem.name != "lark_refused":
                raise
            # Here a wrong secret is only an "internal error". Asking for a token names it.
            self._good_until = 0
            await self._tenant_token()
            raise NotSent(link_problem(refusal.problem.detail)) from None
        if not (isinstance(data, dict) and isinstance(data.get("URL"), str)):
            raise NotSent(link_problem("no address"))
        return data

    async def _tenant_token(self) -> str:
        async with self._renewing:
            if time.time() >= self._good_until:  # a monotonic clock stops while a laptop sleeps
                credentials = {"app_id": self._app_id, "app_secret": self._app_secret}
                path = "/open-apis/auth/v3/tenant_access_token/internal"
                match await self._log_in(path, credentials):
                    case {"tenant_access_token": str(token), "expire": int(seconds)}:
                        self._token, self._good_until = token, time.time() + seconds - RENEW_EARLY
                    case _:
                        raise NotSent(Problem("unreachable", "no token"))
            return self._token

    async def _log_in(self, path: str, credentials: Json) -> Json:
        with repeatable():
            return await self._request("POST", path, credentials)

    async def _request(self, method: str, path: str, body: Json | None, token: str = "") -> Json:
        headers = {"Content-Type": "application/json; charset=utf-8"}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        data = None if body is None else as_json(body).encode(errors="replace")
        with http.failures():
            async with self.session.request(
                method, self._url + path, data=data, headers=headers, allow_redirects=False
            ) as response:
                answer = _parsed(await response.read())
        if response.status != 200 or answer.get("code") != 0:
            raise _sorted_error(response.status, response.headers, answer, path)
        return answer


def _parsed(raw: bytes) -> Json:
    """Returns nothing for a reply that is not Lark's, such as a gateway's error page."""
    try:
        answer = json.loads(raw)
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) and isinstance(answer.get("code"), int) else {}
