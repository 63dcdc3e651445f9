"""The questions for each chat: its tokens, then its ids, then excerpts."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import TypeVar

from ...adapters.chats import Chat, NotSent
from ...adapters.problems import Problem
from ...templates import untrusted, words
from ..config.files import ConfigError
from ..config.schema import SlackTable, TelegramTable
from ..config.secrets import SLACK_APP_TOKEN, SLACK_BOT_TOKEN, TELEGRAM_TOKEN, Secrets
from .dialogue import NotUnderstood, ask, complain, confirm, section, tell
from .first_message import Listener, find_operator, hear_slack, hear_telegram

C = TypeVar("C", bound=Chat)
_TOKEN = re.compile(r"[\w:.-]+", re.ASCII)


@asynccontextmanager
async def _closing(chat: C) -> AsyncIterator[C]:
    try:
        yield chat
    finally:
        await chat.close()


def _read_token(answer: str) -> str:
    token = answer.strip("\"'")
    if not _TOKEN.fullmatch(token):
        raise NotUnderstood("not_a_token")
    untrusted.protect(token)
    return token


class ChatQuestions:
    """The loop runs only between questions, so that Ctrl-C at a prompt ends it at once."""

    def __init__(self, runner: asyncio.Runner, known: Secrets) -> None:
        self.tokens: dict[str, str] = {}
        self._runner, self._known = runner, known

    def _token(self, chat: str, name: str, check: Callable[[str], Awaitable[object]]) -> str:
        async def problem_of(token: str) -> Problem | None:
            try:
                await check(token)
            except NotSent as refusal:
                return refusal.problem
            return None

        known, exported = None, bool(os.environ.get(name))
        with suppress(ConfigError):  # the keyring's trouble is told when it is written to
            known = self._known.get(name)
        token = known if known and _TOKEN.fullmatch(known) else None
        if token and not confirm("use_known_token", default=True, name=name, exported=exported):
            token = None
        while True:
            token = token or ask("token", _read_token, hidden=True, name=name)
            problem = self._runner.run(problem_of(token))
            if problem is None:
                break
            tell("token_failed", chat=chat, name=name, problem=problem)
            if problem.fatal or not confirm("try_again", default=True):
                token = None
        tell("token_works", name=name, shadowed=exported and token != known)
        self.tokens[name] = token
        return token

    def telegram(self, api_url: str) -> TelegramTable:
        from ...adapters.chats.telegram.chat import Telegram

        def connect(token: str) -> Telegram:
            return Telegram(token, api_url.removesuffix("/bot"), chat_id=0)

        async def identify(token: str) -> None:
            async with _closing(connect(token)) as chat:
                names.append((await chat.identify()).username)

        async def hear(listener: Listener) -> None:
            async with _closing(connect(token)) as chat:
                await hear_telegram(chat, listener)

        names: list[str | None] = []
        section("telegram_intro")
        token = self._token("telegram", TELEGRAM_TOKEN, identify)
        sender = find_operator(self._runner, Listener("telegram", bot=names[-1]), hear)
        return TelegramTable(
            chat_id=int(sender.chat),
            topic=sender.topic,
            operators=[int(sender.user)],
            excerpts=_excerpts("telegram"),
            api_url=api_url,
        )

    def slack(self, api_url: str) -> SlackTable:
        from ...adapters.chats.slack.chat import Slack

        def connect(
            bot_token: str, app_token: str = "", channel: str = ""
        ) -> AbstractAsyncContextManager[Slack]:
            return _closing(Slack(bot_token, app_token, f"{api_url}/", channel))

        async def try_bot_token(token: str) -> None:
            async with connect(token) as chat:
                await chat.identify()

        async def try_app_token(token: str) -> None:
            async with connect(bot_token, token) as chat:
                for problem in await chat.check():
                    if problem.name != "slack_scope":
                        raise NotSent(problem)

        async def hear(listener: Listener) -> None:
            async with connect(bot_token, app_token) as chat:
                await hear_slack(chat, listener)

        async def try_channel(channel: str) -> list[Problem]:
            async with connect(bot_token, app_token, channel) as chat:
                return await chat.check(thorough=True)

        manifest = (words.FOLDER / "slack_manifest.yaml").read_text(encoding="utf-8")
        section("slack_intro", manifest=manifest)
        bot_token = self._token("slack", SLACK_BOT_TOKEN, try_bot_token)
        app_token = self._token("slack", SLACK_APP_TOKEN, try_app_token)
        sender = find_operator(self._runner, Listener("slack"), hear)
        for problem in self._runner.run(try_channel(sender.chat)):
            complain("slack", problem)
        return SlackTable(
            channel=sender.chat,
            operators=[sender.user],
            excerpts=_excerpts("slack"),
            api_url=api_url,
        )


def _excerpts(chat: str) -> bool:
    section("excerpts_intro", chat=chat)
    return confirm("excerpts", default=False, chat=chat)
