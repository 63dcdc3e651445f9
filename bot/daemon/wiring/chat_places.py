"""Where in each chat the pages go. Once that changes, earlier messages can no longer be used."""

from ...config import secrets
from ...config.load import Config


def places(config: Config, tokens: secrets.Secrets) -> dict[str, str]:
    found = {}
    if telegram := config.file.telegram:
        bot, colon, _ = (tokens.get(secrets.TELEGRAM_TOKEN) or "").partition(":")
        found["telegram"] = f"{telegram.chat_id} {telegram.topic} {colon and bot}"  # a public id
    if slack := config.file.slack:
        found["slack"] = slack.channel
    if lark := config.file.lark:
        found["lark"] = f"{lark.chat_id} {tokens.get(secrets.LARK_APP_ID)}"
    return found
