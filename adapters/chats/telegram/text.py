"""A Telegram message as it was typed: the app takes marks and addresses out of its text."""

import re
from collections import defaultdict

import telegram

from ..links import spelled

_MARKS = {"bold": "**", "italic": "__", "strikethrough": "~~", "spoiler": "||", "code": "`"}
# What is copied from a page keeps its formatting, and must still be read as a command.
_HEAD = re.compile(r"(?:\s*/[\w-]+(?:@\w+)?(?![\w/])(?:\s+t\d+\b)?)?")


def as_typed(message: telegram.Message) -> str:
    text = message.text or message.caption or ""
    wide = text.encode("utf-16-le", "surrogatepass")

    def index(offset: int) -> int:  # offsets count UTF-16 units
        return len(wide[: 2 * offset].decode("utf-16-le", "surrogatepass"))

    head = _HEAD.match(text)
    opening, closing = defaultdict[int, str](str), defaultdict[int, str](str)
    for entity in sorted(message.entities or message.caption_entities, key=lambda e: -e.length):
        start, end = index(entity.offset), index(entity.offset + entity.length)
        before = after = ""
        if entity.url:
            after = spelled(text[start:end], entity.url)[end - start :]
        elif head and start < head.end():
            continue
        elif entity.type == "pre":
            before, after = f"```{entity.language or ''}\n", "\n```"
        elif entity.type.endswith("blockquote"):
            for at in range(start, end):
                opening[at] = "> " * (at == start or text[at - 1] == "\n") + opening[at]
        else:
            before = after = _MARKS.get(entity.type, "")
        opening[start] += before
        closing[end] = after + closing[end]
    return "".join(opening[at] + char + closing[at + 1] for at, char in enumerate(text))
