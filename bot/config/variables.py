"""Which secrets a config needs, by the names of their variables."""

from . import secrets
from .fleet import FLEET_KEY, NODE_KEY
from .schema import ConfigFile


def of_chats(file: ConfigFile) -> list[str]:
    tables = (
        (file.telegram, [secrets.TELEGRAM_TOKEN]),
        (file.slack, [secrets.SLACK_BOT_TOKEN, secrets.SLACK_APP_TOKEN]),
        (file.lark, [secrets.LARK_APP_ID, secrets.LARK_APP_SECRET]),
    )
    return [name for table, names in tables if table for name in names]


def of_links(file: ConfigFile) -> list[str]:
    names = [file.fleet and FLEET_KEY, file.node and NODE_KEY]
    names += [file.deadman and file.deadman.url_env]
    names += [endpoint.auth_token_env for endpoint in file.endpoints]
    return [name for name in names if name]


def named_by(file: ConfigFile) -> list[str]:
    judge = file.judge and file.judge.api_key_env
    return [*of_chats(file), *of_links(file), *([judge] if judge else [])]
