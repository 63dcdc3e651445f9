"""The chats. Each one's library is imported only if it is used."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ....adapters.chats import Chat
from ....adapters.store.database import Database
from ....supervisor.model.commands import Verb
from ....templates.words import say
from ...config import secrets
from ...config.extras import require_extra
from ...config.load import Config
from ...config.schema import LarkTable, SlackTable, TelegramTable


def chats(config: Config, tokens: secrets.Secrets, db: Database | None = None) -> list[Chat]:
    """Call within a running event loop. Every token is found before anything is opened."""
    makers: list[Callable[[], Chat]] = []
    if telegram := config.file.telegram:
        token = tokens.require(secrets.TELEGRAM_TOKEN, "[telegram]")
        makers.append(lambda: _telegram(telegram, token, db))
    if slack := config.file.slack:
        bot_token = tokens.require(secrets.SLACK_BOT_TOKEN, "[slack]")
        app_token = tokens.require(secrets.SLACK_APP_TOKEN, "[slack]")
        makers.append(lambda: _slack(slack, bot_token, app_token))
    if lark := config.file.lark:
        require_extra("lark")
        app_id = tokens.require(secrets.LARK_APP_ID, "[lark]")
        app_secret = tokens.require(secrets.LARK_APP_SECRET, "[lark]")
        makers.append(lambda: _lark(lark, app_id, app_secret))
    return [make() for make in makers]


@contextmanager
def _as_if_missing(name: str) -> Iterator[None]:
    sys.modules.setdefault(name, None)  # pyright: ignore[reportArgumentType]
    try:
        yield
    finally:
        if sys.modules[name] is None:
            del sys.modules[name]


def _telegram(table: TelegramTable, token: str, db: Database | None) -> Chat:
    # Where an extra has installed it, the library loads it for Telegram Passport: 8 MiB.
    with _as_if_missing("cryptography"):
        from ....adapters.chats.telegram.chat import Telegram

    key = f"telegram_place:{table.chat_id}:{table.topic}"
    kept = db.get(key) if db else None
    if db and not kept and (supergroup := db.get(f"telegram_moved:{table.chat_id}")):
        kept = {"chat": supergroup, "topic": None}
    return Telegram(
        token,
        table.api_url.removesuffix("/bot"),
        table.chat_id,
        topic=table.topic,
        operators=frozenset(map(str, table.operators)),
        excerpts=table.excerpts,
        menu={v.replace("-", "_"): say(f"help.{v}", local=False).splitlines()[1] for v in Verb},
        kept=kept,
        keep=lambda place: db.set(key, place) if db else None,
    )


def _slack(table: SlackTable, bot_token: str, app_token: str) -> Chat:
    from ....adapters.chats.slack.chat import Slack

    return Slack(
        bot_token,
        app_token,
        f"{table.api_url}/",
        table.channel,
        operators=frozenset(table.operators),
        excerpts=table.excerpts,
        wrong_channel=say("refusals.wrong_channel"),
    )


def _lark(table: LarkTable, app_id: str, app_secret: str) -> Chat:
    from ....adapters.chats.lark.chat import Lark

    return Lark(
        app_id,
        app_secret,
        table.api_url.removesuffix("/open-apis"),
        table.chat_id,
        operators=frozenset(table.operators),
        excerpts=table.excerpts,
        wrong_chat=say("refusals.wrong_channel"),
    )
