"""Slack: the Web API for sending, and Socket Mode for receiving."""

import asyncio
import json
import logging
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import partial
from typing import Any

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from ....templates.words import say
from ...messages import Card, Incoming, Outgoing
from ...problems import Problem
from ...waiting import Backoff, at_most
from .. import (
    RATE_LIMITED,
    Accept,
    Chat,
    Json,
    Lookup,
    MaybeSent,
    NotSent,
    Report,
    Sender,
    Unsendable,
    http,
    repeatable,
)
from . import markup

# Takes the channel and the message; returns what to tell the sender privately.
Receive = Callable[[str, Incoming], str | None]

LINK_CHECK = 2
CLOCK_SKEW = 60
MOST_READ = 1000  # messages of one thread, or of the channel, after a gap
_BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_BAD_TOKEN |= {"not_allowed_token_type"}
_BAD_CHANNEL = {"not_in_channel", "channel_not_found", "is_archived", "restricted_action"}
_BAD_CHANNEL |= {"restricted_action_read_only_channel", "restricted_action_thread_only_channel"}
_BAD_CHANNEL |= {"ekm_access_denied", "messages_tab_disabled", "posting_to_channel_denied"}
_BAD_MESSAGE = re.compile(
    r"invalid_blocks|msg_|no_text|message_not_found|cant_update|edit_window|cannot_reply"
    r"|invalid_thread|thread_not_found|restricted_action_(thread_locked|non_threadable)"
)
_PERHAPS_DONE = {"internal_error", "fatal_error", "request_timeout"}
_HISTORY_SCOPES = {"channels:history", "groups:history", "im:history"}

# The library logs each failed try with a traceback and its URL; we report the link's state.
_library_log = logging.getLogger("threadwarden.slack_library")
_library_log.setLevel(logging.CRITICAL)


def _sorted_error(response: Any) -> Exception:
    """`response` is the library's, or aiohttp's if the body could not be read."""
    status = getattr(response, "status_code", None) or getattr(response, "status", 0)
    data = getattr(response, "data", None)
    data = data if isinstance(data, dict) else {}
    code = str(data.get("error") or f"HTTP {status}")
    if status >= 500:
        return MaybeSent(f"HTTP {status}")
    if status == 429 or code in ("ratelimited", "rate_limited"):
        wait = str(response.headers.get("Retry-After", ""))
        return NotSent(RATE_LIMITED, int(wait) if wait.isdigit() else 5)
    if code in _BAD_TOKEN:
        with_app_token = response.api_url.endswith("apps.connections.open")
        name = "slack_app_token" if with_app_token else "slack_bot_token"
        return NotSent(Problem(name, code, fatal=True, harmless=with_app_token))
    if code in _BAD_CHANNEL:
        return NotSent(Problem("slack_channel", code))
    if code == "missing_scope":
        return NotSent(Problem("slack_scope", str(data.get("needed"))))
    if _BAD_MESSAGE.match(code):
        return Unsendable(code)
    if code in _PERHAPS_DONE or (status == 200 and "error" not in data):
        return MaybeSent(code)
    return NotSent(Problem("unreachable", code))


@contextmanager
def _calling() -> Iterator[None]:
    try:
        with http.failures():
            yield
    except SlackApiError as error:
        raise _sorted_error(error.response) from None
    except SlackClientError:
        raise MaybeSent from None


async def _read(call: Awaitable[AsyncSlackResponse]) -> AsyncSlackResponse:
    with repeatable(), _calling():
        return await call


class Slack(Chat):
    command_prefix = "/warden "
    drops_messages = sends_files = True

    def __init__(self, bot_token: str, app_token: str, api_url: str, channel: str) -> None:
        self._app_token, self._channel = app_token, channel
        self._http = http.session()
        # The default retry handler posts twice when a connection drops after acceptance.
        self._web = AsyncWebClient(
            bot_token, base_url=api_url, session=self._http, retry_handlers=[], logger=_library_log
        )

    async def _socket_url(self) -> str:
        opened = self._web.apps_connections_open(app_token=self._app_token)
        return str((await _read(opened))["url"])

    async def _bot_user(self) -> str:
        return str((await _read(self._web.auth_test()))["user_id"])

    async def check_latest_token(self) -> list[Problem]:
        try:
            await (self._socket_url() if self._app_token else self._bot_user())
        except NotSent as refusal:
            return [refusal.problem]
        return []

    async def check(self, thorough: bool = False) -> list[Problem]:
        """The library would retry a wrong app token for ever, and miss a wrong bot token."""
        problems = []
        try:
            identity = await _read(self._web.auth_test())
            await self._socket_url()
            granted = identity.headers.get("x-oauth-scopes", "")
            scopes = {scope.strip() for scope in granted.split(",")}
            missing = {"chat:write", "commands"} - scopes
            if not scopes & _HISTORY_SCOPES:
                missing.add("channels:history")
            if missing and any(scopes):
                problems.append(Problem("slack_scope", ", ".join(sorted(missing))))
            if thorough and "channels:history" not in missing:
                await _read(self._web.conversations_history(channel=self._channel, limit=1))
        except NotSent as refusal:
            problems.append(refusal.problem)
        return problems

    # ---- sending ----

    def _root(self, message: Outgoing) -> str | None:
        channel, _, root = (message.reply_to or "::").split(":")
        return root if channel == self._channel else None

    def _mentioned(self, mentions: Sequence[str]) -> Sequence[str]:
        """A direct message notifies by itself."""
        return () if self._channel.startswith("D") else mentions

    async def post(self, message: Outgoing) -> str:
        root = self._root(message)
        if file := message.card.file:
            blocks = json.dumps(markup.content(message.card, [])["blocks"])
            upload = partial(self._web.files_upload_v2, channel=self._channel, thread_ts=root)
            with _calling():
                await upload(
                    filename=file.name, content=file.text, snippet_type="diff", blocks=blocks
                )
            return f"{self._channel}:0:0"  # Slack shares it later, and does not say where
        with _calling():
            posted = await self._web.chat_postMessage(
                channel=self._channel,
                thread_ts=root,
                # A reply in a thread notifies only those who follow it.
                reply_broadcast=bool(root) and message.rings,
                unfurl_links=False,
                unfurl_media=False,
                mrkdwn=False,
                **markup.content(message.card, self._mentioned(message.mentions), message.key),
            )
        # Where the root has been deleted, the message starts a thread of its own.
        placed = posted.get("message") or {"thread_ts": root}
        return markup.ref_of(self._channel, placed | {"ts": posted["ts"]})

    async def edit(self, ref: str, card: Card, mentions: Sequence[str] = ()) -> None:
        channel, ts, _ = ref.split(":")
        if channel != self._channel:
            raise Unsendable("it was posted in another channel")
        content = markup.content(card, self._mentioned(mentions))
        with _calling():
            await self._web.chat_update(channel=channel, ts=ts, **content)

    async def pin(self, ref: str) -> None:
        with _calling():
            await self._web.pins_add(channel=self._channel, timestamp=ref.split(":")[1])

    def follows(self, ref: str, other: str) -> bool:
        return Decimal(ref.split(":")[1]) > Decimal(other.split(":")[1])

    async def _history(
        self, root: str | None, since: float = 0, cursor: str | None = None
    ) -> AsyncSlackResponse:
        """Reads one page of a thread, or without a `root` of the channel."""
        web, oldest = self._web, f"{max(since, 0):.6f}"
        read = partial(web.conversations_replies, ts=root) if root else web.conversations_history
        with _calling():
            return await read(channel=self._channel, oldest=oldest, limit=200, cursor=cursor)

    async def find(self, message: Outgoing, since: float) -> str | Lookup:
        if message.card.file:
            return Lookup.CANNOT_TELL
        try:
            history = await self._history(self._root(message), since - 300)
        except (NotSent, MaybeSent, Unsendable) as refusal:
            if isinstance(refusal, NotSent) and refusal.retry_after:
                raise
            return Lookup.CANNOT_TELL
        for found in history.get("messages") or []:
            if markup.has_key(found, message.key):
                return markup.ref_of(self._channel, found)
        return Lookup.CANNOT_TELL if history.get("has_more") else Lookup.ABSENT

    async def probe(self) -> None:
        """An empty text goes the whole way that a post does, and only then is refused."""
        empty = {"channel": self._channel, "text": ""}
        with suppress(Unsendable), _calling():
            await self._web.api_call("chat.postMessage", json=empty)

    async def keys_at(self, ref: str) -> tuple[str, ...]:
        with suppress(NotSent, MaybeSent, Unsendable):
            thread = await self._history(ref.split(":")[1])
            return markup.keys((thread.get("messages") or [{}])[0])
        return ()

    # ---- receiving ----

    async def listen(self, accept: Accept, report: Report) -> None:
        places = {chat._channel: accept for chat, accept in ((self, accept), *self.others)}

        def receive(channel: str, message: Incoming) -> str | None:
            return places[channel](message) if channel in places else say("refusals.wrong_channel")

        await self._listen_everywhere(receive, report)

    async def missed(self, refs: Sequence[str], since: float) -> list[Incoming]:
        bot_user, found = await self._bot_user(), []
        own = [ref.split(":") for ref in refs if ref.startswith(f"{self._channel}:")]
        roots = dict.fromkeys(root for _, _, root in own)
        for root in (*roots, None) if own else ():
            with repeatable():
                found += await self._all_of(root, max(since, min(float(ts) for _, ts, _ in own)))
        found.sort(key=lambda message: Decimal(message["ts"]))
        read = (markup.read_message(m | {"channel": self._channel}, bot_user) for m in found)
        return [message for message in read if message]

    async def _all_of(self, root: str | None, since: float) -> list[Json]:
        found, cursor = [], None
        while len(found) < MOST_READ:
            try:
                page = await self._history(root, since, cursor)
            except Unsendable:  # the thread has been deleted
                break
            except NotSent as refusal:
                if refusal.retry_after:  # starting over would meet the limit again
                    await asyncio.sleep(refusal.retry_after)
                    continue
                if refusal.problem.name == "unreachable":
                    raise
                break
            found += page.get("messages") or []
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                break
        return found

    async def find_senders(self, heard: Callable[[Sender], None], report: Report) -> None:
        began, seen = time.time(), set[str]()

        def receive(channel: str, message: Incoming) -> str | None:
            fresh = message.typed_at > began - CLOCK_SKEW and message.id not in seen
            if not (fresh and message.addressed and message.button is None and not message.unsafe):
                return None
            seen.add(message.id)
            said = message.user, message.name, channel, message.text
            heard(Sender(*said, private=channel.startswith("D")))
            return say("slack.heard_you")

        await self._listen_everywhere(receive, report)

    async def _listen_everywhere(self, receive: Receive, report: Report) -> None:
        backoff = Backoff(longest=5)
        while True:
            try:
                await self._hold_socket(receive, report)
                backoff.reset()
            except NotSent as refusal:
                report(refusal.problem)
                await asyncio.sleep(refusal.retry_after or backoff.next())

    async def _hold_socket(self, receive: Receive, report: Report) -> None:
        """Returns when the socket is lost. The library would retry its spent URL for ever."""
        app, url = await self._app(receive), await self._socket_url()
        handler = AsyncSocketModeHandler(app, self._app_token, logger=_library_log)
        client = handler.client
        client.wss_uri, client.default_auto_reconnect_enabled = url, False
        # The client's own session knows neither our certificates nor `NO_PROXY`.
        unused, client.aiohttp_client_session = client.aiohttp_client_session, http.session()
        try:
            await unused.close()
            async with asyncio.timeout(5):
                await handler.connect_async()
            report(None)
            # A routine refresh swaps the socket while it holds this lock.
            missed = 0
            while missed < (3 if client.connect_operation_lock.locked() else 1):
                await asyncio.sleep(LINK_CHECK)
                missed = 0 if await client.is_connected() else missed + 1
        except TimeoutError:
            raise NotSent(Problem("unreachable", "Socket Mode")) from None
        finally:
            async with at_most(2):
                await handler.close_async()

    async def _app(self, receive: Receive) -> AsyncApp:
        identity = await _read(self._web.auth_test())

        async def authorize() -> AuthorizeResult:
            return AuthorizeResult.from_auth_test_response(
                bot_token=self._web.token, auth_test_response=identity
            )

        # Listeners finish before the acknowledgement goes out, so what is acknowledged is stored.
        app = AsyncApp(
            client=self._web, authorize=authorize, process_before_response=True, logger=_library_log
        )

        @app.event(re.compile(".*"))
        async def on_event(event: Json) -> None:
            is_message = event.get("type") in ("message", "app_mention")
            if is_message and (message := markup.read_message(event, str(identity["user_id"]))):
                receive(event["channel"], message)

        @app.command(re.compile(".*"))
        async def on_command(ack: AsyncAck, body: Json) -> None:
            await ack(receive(body["channel_id"], markup.read_command(body)) or "")

        @app.action(re.compile(".*"))
        async def on_press(ack: AsyncAck, body: Json) -> None:
            channel, press = body["channel"]["id"], markup.read_press(body)
            private = receive(channel, press)
            await ack()
            if private:
                tell = self._web.chat_postEphemeral(channel=channel, user=press.user, text=private)
                with suppress(NotSent, TimeoutError):
                    await asyncio.wait_for(_read(tell), 2)

        return app

    async def close(self) -> None:
        await self._http.close()
