"""Translates between Lark's JSON and our cards and incoming messages.

A reference is `chat:message`.
"""

import hashlib
import json
import re
from collections.abc import Sequence

from ...messages import JUST_NOW, Button, Card, Incoming
from .. import Json, link_as_text
from .api import as_json

MOST_ELEMENTS = 200  # every object with a `tag` counts
MOST_BYTES = 28_000  # of a request's 30 kB
# In case some view of a card does parse tags, a word joiner disarms these.
_LIVE_TAG = re.compile(r"<(?=\s*(?:at|a|link|person)\b)", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"@_user_\d+")
_MARKS = {"bold": "**", "italic": "*", "lineThrough": "~~"}


# ---- sending ----


def content(card: Card, mentioned: Sequence[str]) -> str:
    """Renders card JSON 2.0. Buttons stand in their rows if there is room, or else in a column."""
    in_rows = _with_buttons(card, mentioned, [_row(row) for row in card.buttons if row])
    size = len(as_json(in_rows).encode(errors="replace"))
    if in_rows.count('"tag":') <= MOST_ELEMENTS and size <= MOST_BYTES:
        return in_rows
    return _with_buttons(card, mentioned, [_button(b) for row in card.buttons for b in row])


def _with_buttons(card: Card, mentioned: Sequence[str], buttons: list[Json]) -> str:
    sections = list(card.sections)
    preview = _inert(card.text.partition("\n")[0][:100])  # what a notification shows
    # Without `update_multi` a card cannot be edited.
    config = {"update_multi": True, "enable_forward": False, "summary": {"content": preview}}
    whole: Json = {"schema": "2.0", "config": config}
    if len(sections) > 1 and sections[0].style == "title":
        colour = "grey" if card.closed else "orange" if buttons else "blue"
        whole["header"] = {"title": _text(sections.pop(0).text), "template": colour}
    text = {"tag": "div", "text": _text("\n".join(section.marked() for section in sections))}
    mentions = " ".join(f"<at id={user}></at>" for user in mentioned)
    call = [{"tag": "markdown", "content": mentions}] if mentions else []
    return as_json(whole | {"body": {"elements": [text, *call, *buttons]}})


def _inert(text: str) -> str:
    return _LIVE_TAG.sub("<\u2060", text)


def _text(text: str) -> Json:
    """Lark parses nothing in `plain_text`."""
    return {"tag": "plain_text", "content": _inert(text)}


def _button(button: Button) -> Json:
    callback = {"type": "callback", "value": {"key": button.key}}
    return {"tag": "button", "text": _text(button.label), "behaviors": [callback]}


def _row(buttons: tuple[Button, ...]) -> Json:
    columns = [{"tag": "column", "width": "auto", "elements": [_button(b)]} for b in buttons]
    return {"tag": "column_set", "flex_mode": "flow", "columns": columns}


# ---- receiving ----


def read_event(envelope: Json, bot: str) -> tuple[str, Incoming] | None:
    """The chat and what was said there; None for an event of no interest."""
    match envelope["header"]["event_type"]:
        case "im.message.receive_v1":
            return _read_message(envelope["event"], bot)
        case "card.action.trigger":
            return _read_press(envelope["event"], envelope["header"]["event_id"])
    return None


def _read_press(event: Json, event_id: str) -> tuple[str, Incoming]:
    chat, user = event["context"]["open_chat_id"], str(event["operator"]["open_id"])
    key = str((event["action"].get("value") or {}).get("key", ""))
    ref = f"{chat}:{event['context']['open_message_id']}"
    press = Incoming(f"press:{event_id}", user, user, JUST_NOW, button=key, ref=ref, keys=(key,))
    return chat, press


def _read_message(event: Json, bot: str) -> tuple[str, Incoming] | None:
    message, sender = event["message"], event["sender"]
    if sender["sender_type"] != "user":
        return None
    written, attached = _content(message)
    mentions = message.get("mentions") or []
    names = {m["key"]: "" if m["id"].get("open_id") == bot else f"@{m['name']}" for m in mentions}
    text = _PLACEHOLDER.sub(lambda key: names.get(key[0], key[0]), written).strip()
    if not (text or attached):
        return None
    names_the_bot = "" in names.values()
    is_command = text.startswith("/") and not mentions
    chat, user = message["chat_id"], str(sender["sender_id"]["open_id"])
    parent, digest = message.get("parent_id"), hashlib.sha256(ascii(written).encode()).hexdigest()
    return chat, Incoming(
        # A redelivery has been seen to bear a new `message_id`, but never a new time.
        id=f"{user}:{message['create_time']}:{digest[:16]}",
        user=user,
        name=user,  # a name would take a scope on the company's directory
        typed_at=(int(message["create_time"]) + 1) / 1000,
        text=text,
        ref=f"{chat}:{message['message_id']}",
        reply_to=f"{chat}:{parent}" if parent else None,
        to_thread=bool(message.get("thread_id")),
        addressed=message["chat_type"] == "p2p" or names_the_bot or is_command,
        attached=attached,
    )


def _content(message: Json) -> tuple[str, bool]:
    """The text, and whether there is more than text."""
    match message["message_type"]:
        case "text":
            return json.loads(message["content"])["text"], False
        case "post":  # Lark's editor makes rich text of anything with a list, code or a style in it
            post = json.loads(message["content"])
            tags = {node["tag"] for paragraph in post["content"] for node in paragraph}
            lines = ["".join(map(_piece, paragraph)) for paragraph in post["content"]]
            return "\n".join([post.get("title") or "", *lines]), bool(tags & {"img", "media"})
    return "", True


def _piece(node: Json) -> str:
    text = node.get("text") or ""
    match node["tag"]:
        case "at":
            return node["user_id"]  # a placeholder, as in plain text
        case "emotion":
            return f"[{node['emoji_type']}]"
        case "hr":
            return "---"
        case "code_block":
            return f"```{(node.get('language') or '').lower()}\n{text.rstrip()}\n```"
    text = link_as_text(text, node["href"]) if node.get("href") else text
    marks = "".join(_MARKS.get(style, "") for style in node.get("style") or ())
    # A command that is copied from a page may keep its formatting.
    return f"{marks}{text}{marks[::-1]}" if text.strip()[:1] not in ("", "/") else text
