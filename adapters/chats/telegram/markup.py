"""Translates between Telegram's JSON and our cards and incoming messages.

A reference is `chat:message`.
"""

import re
from collections import defaultdict
from xml.sax.saxutils import escape  # that of `html` loads half a MiB of entities

from ...messages import JUST_NOW, Card, Incoming, Unsafe
from .. import Json, link_as_text

# Telegram turns these into pings, and into commands that one tap sends.
_LIVE_MARK = re.compile(r"@(?=\w)|(?<![\w/])/(?=\w)")
_COMMAND = re.compile(r"(?<![\w/])/\w[\w/-]*")
_TYPED_COMMAND = re.compile(r"\s*/([\w-]+)(?:@(\w+))?")
_MARKS = {"bold": "**", "italic": "__", "strikethrough": "~~", "spoiler": "||", "code": "`"}
# What is copied from a page keeps its formatting, and must still be read as a command.
_HEAD = re.compile(r"(?:\s*/[\w-]+(?:@\w+)?(?![\w/])(?:\s+t\d+\b)?)?")
_ATTACHMENTS = {"animation", "audio", "contact", "dice", "document", "game", "invoice", "location"}
_ATTACHMENTS |= {"live_photo", "paid_media", "passport_data", "photo", "poll", "sticker", "story"}
_ATTACHMENTS |= {"successful_payment", "venue", "video", "video_note", "voice"}


# ---- sending ----


def as_html(card: Card) -> str:
    parts = []
    for section in card.sections:
        text = escape(section.text)
        if section.style == "quote":
            parts.append(f"<pre>{text}</pre>")
        elif section.style == "title":
            parts.append(f"<b>{defused(text)}</b>")
        else:
            # Our own commands stand beside thread titles here. As code, a tap only copies them.
            parts.append(_COMMAND.sub(r"<code>\g<0></code>", text).replace("@", "@\u2060"))
    return "\n".join(parts)


def defused(text: str) -> str:
    return _LIVE_MARK.sub("\\g<0>\u2060", text)


def keyboard(card: Card) -> Json | None:
    rows = []
    for row in card.buttons:
        buttons = [{"text": b.label, "callback_data": b.key} for b in row]
        rows += [buttons[start : start + 3] for start in range(0, len(buttons), 3)]
    return {"inline_keyboard": rows} if rows else None


# ---- receiving ----


def message_of(update: Json) -> Json:
    """The message that was written, edited or pressed. It is empty for any other update."""
    pressed = update.get("callback_query", {}).get("message", {})
    return update.get("message") or update.get("edited_message") or pressed


def chat_of(message: Json) -> int:
    return message.get("chat", {}).get("id", 0)


def topic_of(message: Json) -> int | None:
    return message.get("message_thread_id") if message.get("is_topic_message") else None


def full_name(user: Json) -> str:
    return " ".join(filter(None, (user.get("first_name"), user.get("last_name"))))


def read_update(update: Json, me: Json, chat_id: int, topic: int | None) -> Incoming | None:
    """Returns None for an update that is not meant for this bot in this chat."""
    message = message_of(update)
    if not message or chat_of(message) != chat_id:
        return None
    ref = f"{chat_id}:{message['message_id']}"
    if query := update.get("callback_query"):
        if not (key := query.get("data")):
            return None
        who = str(query["from"]["id"]), full_name(query["from"])
        keys = _keys(message) or (key,)
        return Incoming(f"press:{query['id']}", *who, JUST_NOW, button=key, ref=ref, keys=keys)

    text, attached = as_typed(message), not _ATTACHMENTS.isdisjoint(message)
    if not ((user := message.get("from")) and (text or attached)):
        return None
    if command := _TYPED_COMMAND.match(text):
        if command[2] and command[2].casefold() != me.get("username", "").casefold():
            return None
        text = f"/{command[1]}{text[command.end() :]}"
    parent = message.get("reply_to_message", {})
    # Every message in a topic "replies" to its opener.
    to_bot = "forum_topic_created" not in parent and parent.get("from", {}).get("id") == me["id"]
    in_our_topic = topic is not None and message.get("message_thread_id") == topic
    private = message["chat"].get("type") == "private"
    album = message.get("media_group_id")  # one message a picture
    return Incoming(
        id=f"edit:{ref}" if "edited_message" in update else f"album:{album}" if album else ref,
        user=str(user["id"]),
        name=full_name(user),
        typed_at=message["date"] + 1.0,  # dates are rounded down to a second
        text=text,
        ref=ref,
        reply_to=f"{chat_id}:{parent['message_id']}" if to_bot else None,
        addressed=bool(command) or to_bot or in_our_topic or private,
        unsafe=unsafe(update, message),
        keys=_keys(parent) if to_bot else (),
        attached=attached,
        hides_more=not (to_bot or private or me.get("can_read_all_group_messages")),
    )


def _keys(message: Json) -> tuple[str, ...]:
    rows = message.get("reply_markup", {}).get("inline_keyboard", ())
    return tuple(str(button.get("callback_data")) for row in rows for button in row)


def unsafe(update: Json, message: Json) -> Unsafe | None:
    if "edited_message" in update:
        return "edited"
    if "forward_origin" in message or "via_bot" in message:
        return "forwarded"
    return "anonymous" if "sender_chat" in message else None


def as_typed(message: Json) -> str:
    """Puts back the marks and addresses that the app took out of the text."""
    text = message.get("text") or message.get("caption") or ""
    wide = text.encode("utf-16-le", "surrogatepass")

    def index(offset: int) -> int:  # offsets count UTF-16 units
        return len(wide[: 2 * offset].decode("utf-16-le", "surrogatepass"))

    head = _HEAD.match(text)
    opening, closing = defaultdict[int, str](str), defaultdict[int, str](str)
    entities = message.get("entities") or message.get("caption_entities") or ()
    for entity in sorted(entities, key=lambda each: -each["length"]):
        start, end = index(entity["offset"]), index(entity["offset"] + entity["length"])
        before = after = ""
        if url := entity.get("url"):
            after = link_as_text(text[start:end], url)[end - start :]
        elif head and start < head.end():
            continue
        elif entity["type"] == "pre":
            before, after = f"```{entity.get('language', '')}\n", "\n```"
        elif entity["type"].endswith("blockquote"):
            for at in range(start, end):
                opening[at] = "> " * (at == start or text[at - 1] == "\n") + opening[at]
        else:
            before = after = _MARKS.get(entity["type"], "")
        opening[start] += before
        closing[end] = after + closing[end]
    return "".join(opening[at] + char + closing[at + 1] for at, char in enumerate(text))
