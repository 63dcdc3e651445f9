"""Calls Telegram's Bot API, and sorts its failures. None of them quotes the token."""

import json
import re
from typing import Any

import aiohttp

from ...messages import Attachment
from ...problems import Problem
from .. import RATE_LIMITED, Json, MaybeSent, NotSent, Unsendable, http

SECOND_POLLER = Problem("telegram_poller", harmless=True)
_WEBHOOK = Problem("telegram_webhook", harmless=True)
# Most of what is wrong with a chat also comes as a 400, so only these words blame the message.
_BAD_MESSAGE = re.compile(r"message|text|entit|button|markup|utf-8", re.IGNORECASE)
_BAD_CHAT = re.compile(r"thread not found|rights|topic|forbidden", re.IGNORECASE)
_TOKEN = re.compile(r"\d+:[^/]+")


class Migrated(Exception):
    """The group has become a supergroup, with this id."""

    def __init__(self, chat: int) -> None:
        self.chat = chat


class Api:
    def __init__(self, token: str, url: str) -> None:
        self._url, self._session = f"{url}/bot{token}/", http.session()
        self._well_formed = bool(_TOKEN.fullmatch(token))

    async def call(self, method: str, file: Attachment | None = None, **params: Any) -> Any:
        """Returns the call's result. A parameter that is None is left out."""
        params = {name: value for name, value in params.items() if value is not None}
        body: Json = {"data": _form(params, file)} if file else {"json": params}
        timeout = http.timeout(http.PATIENCE + params.get("timeout", 0))  # of a long poll
        with http.failures():
            async with self._session.post(
                self._url + method, **body, timeout=timeout, allow_redirects=False
            ) as response:
                status, content = response.status, await response.read()
        try:
            answer = json.loads(content.decode(errors="replace"))
        except ValueError:
            answer = None
        match answer:
            case _ if status >= 500:
                raise MaybeSent(f"HTTP {status}")
            case {"result": result} if status < 300:
                return result
            case {"ok": False} if status < 300:
                raise NotSent(Problem("unreachable", "ok: false"))
            case _ if status < 300:
                raise MaybeSent("the reply could not be read")
            # Telegram itself answers 404 only when the token is malformed.
            case {"error_code": _} if not (status == 404 and self._well_formed):
                raise _refusal(status, answer)
        raise NotSent(Problem("unreachable", f"HTTP {status}"))  # a gateway's answer

    async def close(self) -> None:
        await self._session.close()


def _form(params: Json, file: Attachment) -> aiohttp.FormData:
    form = aiohttp.FormData(
        {n: v if isinstance(v, str) else json.dumps(v) for n, v in params.items()}
    )
    form.add_field("document", file.text.encode(), filename=file.name, content_type="text/x-diff")
    return form


def _refusal(status: int, answer: Json) -> Exception:
    why = str(answer.get("description") or f"HTTP {status}").removeprefix("Bad Request: ")
    match answer.get("parameters"), status:
        case {"migrate_to_chat_id": int(chat)}, _:
            return Migrated(chat)
        case {"retry_after": int(seconds) | float(seconds)}, _ if seconds > 0:
            return NotSent(RATE_LIMITED, seconds)
        case _, 401 | 404:
            return NotSent(Problem("telegram_token", fatal=True))
        case _, 403:
            return NotSent(Problem("telegram_blocked", why))
        case _, 409:
            return NotSent(_WEBHOOK if "webhook" in why.lower() else SECOND_POLLER)
        case _, 400 if _BAD_MESSAGE.search(why) and not _BAD_CHAT.search(why):
            return Unsendable(why)
        case _, 400:
            return NotSent(Problem("telegram_chat", why.capitalize()))
    return NotSent(Problem("unreachable", f"HTTP {status}"))
