"""A card as Slack blocks. Its text goes in `plain_text`, where nothing is parsed or pinged."""

import html
import itertools
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from ...messages import Card, Section

Json = dict[str, Any]
SECTION_LIMIT = 3000
BUTTONS_IN_A_BLOCK = 25
NOTIFICATION_BYTES = 4000  # Slack's documents give this limit both in characters and in bytes


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _text(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def _lines(section: Section) -> str:
    # The bar keeps an agent's words from passing for ours.
    bar = "│ " if section.style == "quote" else ""
    return textwrap.indent(section.text, bar, lambda _: True)


def _pieces(text: str) -> Iterator[str]:
    while len(text) > SECTION_LIMIT:
        cut = text.rfind("\n", 1, SECTION_LIMIT)
        if cut < 0:
            entity = text.rfind("&", SECTION_LIMIT - 5, SECTION_LIMIT)
            cut = entity if entity > 0 else SECTION_LIMIT
        yield text[:cut]
        text = text[cut:].removeprefix("\n")
    yield text


def bears(message: Json, key: str) -> bool:
    return any(block.get("block_id") == key for block in message.get("blocks") or [])


def keys(message: Json) -> tuple[str, ...]:
    rows = [
        block["elements"] for block in message.get("blocks") or [] if block["type"] == "actions"
    ]
    return tuple(button.get("value") or "" for row in rows for button in row)


def content(card: Card, mentioned: Sequence[str], key: str | None = None) -> Json:
    """The key goes in a block's id, since Slack may drop metadata without an error."""
    text = _escaped("\n".join(_lines(section) for section in card.sections))
    blocks: list[Json] = [
        # Without `expand`, the end of a command would lie behind "see more".
        {"type": "section", "text": _text(piece), "expand": True}
        for piece in _pieces(text)
        if piece.strip()
    ]
    if mentions := " ".join(f"<@{user}>" for user in mentioned):
        blocks.append(
            {"type": "section", "text": {"type": "mrkdwn", "text": mentions, "verbatim": True}}
        )
        text = f"{mentions} {text}"
    rows = list(card.buttons)
    if len(rows) > BUTTONS_IN_A_BLOCK:  # a message holds 50 blocks
        flat = tuple(itertools.chain(*rows))
        rows = [
            flat[at : at + BUTTONS_IN_A_BLOCK] for at in range(0, len(flat), BUTTONS_IN_A_BLOCK)
        ]
    for row in rows:
        buttons = [
            {"type": "button", "text": _text(b.label), "action_id": f"tw-{n}", "value": b.key}
            for n, b in enumerate(row)
        ]
        blocks.append({"type": "actions", "elements": buttons})
    if key and blocks:
        blocks[0]["block_id"] = key
    notification = text.encode(errors="replace")[:NOTIFICATION_BYTES].decode(errors="ignore")
    return {"text": notification, "blocks": blocks, "parse": "none", "link_names": False}
