"""Lark and Feishu: their section of the config, and how the chat is built from that."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator

from ...settings import Listed, WebAddress
from .. import Chat
from ..table import ChatTable, Memory, Tokens

APP_ID, APP_SECRET = "LARK_APP_ID", "LARK_APP_SECRET"


def _id(kind: str, prefix: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(f"{prefix}[A-Za-z0-9_-]+", value):
            raise ValueError(
                f'needs the {kind}, which starts with "{prefix}"; to find it, run the bot with'
                ' chat_id = "oc_unknown", write to it, and read its log'
            )
        return value

    return AfterValidator(check)


class LarkTable(ChatTable):
    name = "lark"
    tokens = (APP_ID, APP_SECRET)
    extra_modules = ("google.protobuf",)
    takes_commands = True
    works = "lark.works"
    place_keys = ("chat_id",)

    chat_id: Annotated[str, _id("chat's id", "oc_")]
    operators: Annotated[Sequence[Annotated[str, _id("person's open id", "ou_")]], Listed] = ()
    api_url: WebAddress = "https://open.larksuite.com"

    def build(self, tokens: Tokens, memory: Memory | None) -> Chat:
        from .chat import Lark

        url = self.api_url.removesuffix("/open-apis")
        return Lark(tokens[APP_ID], tokens[APP_SECRET], url, self.chat_id)

    def place(self, tokens: Tokens) -> str:
        return f"{self.chat_id} {tokens[APP_ID]}"
