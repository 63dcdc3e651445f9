"""A card in Lark's card JSON 2.0. Its text goes in `plain_text`, where nothing is parsed."""

import itertools
import re
import textwrap
from collections.abc import Sequence

from ...messages import Button, Card, Section
from .api import Json, as_json

MOST_ELEMENTS = 200  # every object with a `tag` counts
MOST_BYTES = 28_000  # of a request's 30 kB
# Should some view of a card read tags after all, a word joiner keeps these from being any.
_LIVE_TAG = re.compile(r"<(?=\s*(?:at|a|link|person)\b)", re.IGNORECASE)


def _inert(text: str) -> str:
    return _LIVE_TAG.sub("<\u2060", text)


def _text(text: str) -> Json:
    return {"tag": "plain_text", "content": _inert(text)}


def _lines(section: Section) -> str:
    # The bar keeps an agent's words from passing for ours.
    bar = "│ " if section.style == "quote" else ""
    return textwrap.indent(section.text, bar, lambda _: True)


def _button(button: Button) -> Json:
    callback = {"type": "callback", "value": {"key": button.key}}
    return {"tag": "button", "text": _text(button.label), "behaviors": [callback]}


def _row(buttons: tuple[Button, ...]) -> Json:
    columns = [{"tag": "column", "width": "auto", "elements": [_button(b)]} for b in buttons]
    return {"tag": "column_set", "flex_mode": "flow", "columns": columns}


def _with_buttons(card: Card, mentioned: Sequence[str], buttons: list[Json]) -> str:
    sections = list(card.sections)
    preview = _inert(card.text.partition("\n")[0][:100])  # what a notification shows
    # Without `update_multi` a card cannot be edited.
    config = {"update_multi": True, "enable_forward": False, "summary": {"content": preview}}
    whole: Json = {"schema": "2.0", "config": config}
    if len(sections) > 1 and sections[0].style == "title":
        colour = "grey" if card.closed else "orange" if buttons else "blue"
        whole["header"] = {"title": _text(sections.pop(0).text), "template": colour}
    text = {"tag": "div", "text": _text("\n".join(map(_lines, sections)))}
    mentions = " ".join(f"<at id={user}></at>" for user in mentioned)
    call = [{"tag": "markdown", "content": mentions}] if mentions else []
    return as_json(whole | {"body": {"elements": [text, *call, *buttons]}})


def content(card: Card, mentioned: Sequence[str]) -> str:
    """Buttons stand in their rows if there is room, and else one under the other."""
    in_rows = _with_buttons(card, mentioned, [_row(row) for row in card.buttons if row])
    size = len(as_json(in_rows).encode(errors="replace"))
    if in_rows.count('"tag":') <= MOST_ELEMENTS and size <= MOST_BYTES:
        return in_rows
    return _with_buttons(
        card, mentioned, [_button(button) for button in itertools.chain(*card.buttons)]
    )
