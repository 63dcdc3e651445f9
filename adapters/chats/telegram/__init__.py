"""Telegram: its section of the config, and how the chat is built from that."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

from pydantic import AfterValidator

from ...settings import Listed, Number, WebAddress
from .. import Chat
from ..table import ChatTable, Memory, Tokens

TOKEN = "TELEGRAM_BOT_TOKEN"
# Telegram sends these ids for every anonymous admin, and for every post made as a channel.
_ANONYMOUS = {1087968824, 136817688}


def _person(user: int) -> int:
    if user in _ANONYMOUS or user <= 0:
        raise ValueError(f"{user} is not one person's id; `threadwarden init` finds yours")
    return user


@contextmanager
def _as_if_missing(name: str) -> Iterator[None]:
    sys.modules.setdefault(name, None)  # pyright: ignore[reportArgumentType]
    try:
        yield
    finally:
        if sys.modules[name] is None:
            del sys.modules[name]


class TelegramTable(ChatTable):
    name = "telegram"
    tokens = (TOKEN,)
    takes_commands = True
    works = "telegram.works"
    init_key = "chat_id"
    place_keys = ("chat_id", "topic")

    chat_id: Number
    topic: Number | None = None
    operators: Annotated[Sequence[Annotated[Number, AfterValidator(_person)]], Listed] = ()
    api_url: WebAddress = "https://api.telegram.org"

    def build(self, tokens: Tokens, memory: Memory | None) -> Chat:
        # Where an extra has installed it, the library loads it for Telegram Passport: 8 MiB.
        with _as_if_missing("cryptography"):
            from .chat import Telegram

        url = self.api_url.removesuffix("/bot")
        return Telegram(tokens[TOKEN], url, self.chat_id, self.topic, memory)

    def place(self, tokens: Tokens) -> str:
        bot, colon, _ = tokens[TOKEN].partition(":")  # the first part is the bot's public id
        return f"{self.chat_id} {self.topic} {colon and bot}"
