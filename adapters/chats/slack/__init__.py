"""Slack: its section of the config, and how the chat is built from that."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator

from ...settings import Listed, WebAddress
from .. import Chat
from ..table import ChatTable, Memory, Tokens

BOT_TOKEN, APP_TOKEN = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"


def _id(kind: str, first: str) -> AfterValidator:
    def check(value: str) -> str:
        is_a_name = value.isalpha() and value.islower()
        if is_a_name or not re.fullmatch(f"[{first}][A-Z0-9]+", value.upper()):
            raise ValueError(
                f'needs the {kind}\'s id, such as "{first[0]}012AB3CD", not its name;'
                " `threadwarden init` finds it"
            )
        return value.upper()

    return AfterValidator(check)


class SlackTable(ChatTable):
    name = "slack"
    tokens = (BOT_TOKEN, APP_TOKEN)
    takes_commands = True
    works = "slack.works"
    init_key = "channel"
    place_keys = ("channel",)

    channel: Annotated[str, _id("channel", "CDG")]
    operators: Annotated[Sequence[Annotated[str, _id("member", "UW")]], Listed] = ()
    api_url: WebAddress = "https://slack.com/api"

    def build(self, tokens: Tokens, memory: Memory | None) -> Chat:
        from .chat import Slack

        return Slack(tokens[BOT_TOKEN], tokens[APP_TOKEN], f"{self.api_url}/", self.channel)

    def place(self, tokens: Tokens) -> str:
        return self.channel
