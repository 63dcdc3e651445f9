"""Lark's messages and presses as incoming messages. A reference is `chat:message`."""

import hashlib
import json
import re

from ...messages import JUST_NOW, Incoming
from ..links import spelled
from .api import Json

_PLACEHOLDER = re.compile(r"@_user_\d+")
_MARKS = {"bold": "**", "italic": "*", "lineThrough": "~~"}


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
    return chat, Incoming(
        f"press:{event_id}", user, user, JUST_NOW, button=key, ref=ref, keys=(key,)
    )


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
        addressed=message["chat_type"] == "p2p"
        or "" in names.values()
        or (text.startswith("/") and not mentions),
        attached=attached,
    )


def _content(message: Json) -> tuple[str, bool]:
    """The text, and whether there is more than text."""
    match message["message_type"]:
        case "text":
            return json.loads(message["content"])["text"], False
        case "post":
            post = json.loads(message["content"])
            tags = {node["tag"] for paragraph in post["content"] for node in paragraph}
            return _flattened(post), bool(tags & {"img", "media"})
    return "", True


def _flattened(post: Json) -> str:
    """Lark's editor makes rich text of anything with a list, code or a style in it."""
    lines = ["".join(map(_piece, paragraph)) for paragraph in post["content"]]
    return "\n".join([post.get("title") or "", *lines])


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
    text = spelled(text, node["href"]) if node.get("href") else text
    marks = "".join(_MARKS.get(style, "") for style in node.get("style") or ())
    # A command that is copied from a page may keep its formatting.
    return f"{marks}{text}{marks[::-1]}" if text.strip()[:1] not in ("", "/") else text
