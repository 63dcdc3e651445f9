"""Translates between Telegram's objects and our cards and incoming messages.

A reference is `chat:message`.
"""

import html
import re
from collections import defaultdict

import telegram

from ...messages import JUST_NOW, Card, Incoming, Unsafe
from .. import link_as_text

# Telegram turns these into pings, and into commands that one tap sends.
_LIVE_MARK = re.compile(r"@(?=\w)|(?<![\w/])/(?=\w)")
_COMMAND = re.compile(r"(?<![\w/])/\w[\w/-]*")
_TYPED_COMMAND = re.compile(r"\s*/([\w-]+)(?:@(\w+))?")
_MARKS = {"bold": "**", "italic": "__", "strikethrough": "~~", "spoiler": "||", "code": "`"}
# What is copied from a page keeps its formatting, and must still be read as a command.
_HEAD = re.compile(r"(?:\s*/[\w-]+(?:@\w+)?(?![\w/])(?:\s+t\d+\b)?)?")


# ---- sending ----


def as_html(card: Card) -> str:
    parts = []
    for section in card.sections:
        text = html.escape(section.text, quote=False)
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


def keyboard(card: Card) -> telegram.InlineKeyboardMarkup | None:
    rows = []
    for row in card.buttons:
        buttons = [telegram.InlineKeyboardButton(b.label, callback_data=b.key) for b in row]
        rows += [buttons[start : start + 3] for start in range(0, len(buttons), 3)]
    return telegram.InlineKeyboardMarkup(rows) if rows else None


# ---- receiving ----


def read_update(
    update: telegram.Update, me: telegram.User, chat_id: int, topic: int | None
) -> Incoming | None:
    """Returns None for an update that is not meant for this bot in this chat."""
    if query := update.callback_query:
        if not (query.message and query.data and query.message.chat.id == chat_id):
            return None
        user, ref = query.from_user, f"{chat_id}:{query.message.message_id}"
        return Incoming(
            f"press:{query.id}",
            str(user.id),
            user.full_name,
            JUST_NOW,
            button=query.data,
            ref=ref,
            keys=_keys(query.message) or (query.data,),
        )

    message = update.message or update.edited_message
    if not (message and message.from_user and message.chat_id == chat_id):
        return None
    text, attached = as_typed(message), bool(message.effective_attachment)
    if not (text or attached):
        return None
    if command := _TYPED_COMMAND.match(text):
        if command[2] and command[2].casefold() != (me.username or "").casefold():
            return None
        text = f"/{command[1]}{text[command.end() :]}"
    parent = message.reply_to_message
    if parent and parent.forum_topic_created:  # every message in a topic "replies" to its opener
        parent = None
    to_bot = bool(parent and parent.from_user and parent.from_user.id == me.id)
    in_our_topic = topic is not None and message.message_thread_id == topic
    ref = f"{chat_id}:{message.message_id}"
    album = message.media_group_id and f"album:{message.media_group_id}"  # one message a picture
    return Incoming(
        id=f"edit:{ref}" if update.edited_message else album or ref,
        user=str(message.from_user.id),
        name=message.from_user.full_name,
        typed_at=message.date.timestamp() + 1,  # dates are rounded down to a second
        text=text,
        ref=ref,
        reply_to=f"{chat_id}:{parent.message_id}" if parent and to_bot else None,
        addressed=bool(command) or to_bot or in_our_topic or message.chat.type == "private",
        unsafe=unsafe(update, message),
        keys=_keys(parent) if to_bot else (),
        attached=attached,
        hides_more=not (to_bot or message.chat.type == "private" or me.can_read_all_group_messages),
    )


def _keys(message: telegram.MaybeInaccessibleMessage | None) -> tuple[str, ...]:
    markup = message.reply_markup if isinstance(message, telegram.Message) else None
    rows = markup.inline_keyboard if markup else ()
    return tuple(str(button.callback_data) for row in rows for button in row)


def unsafe(update: telegram.Update, message: telegram.Message) -> Unsafe | None:
    if update.edited_message:
        return "edited"
    if message.forward_origin or message.via_bot:
        return "forwarded"
    return "anonymous" if message.sender_chat else None


def as_typed(message: telegram.Message) -> str:
    """Puts back the marks and addresses that the app took out of the text."""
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
            after = link_as_text(text[start:end], entity.url)[end - start :]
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
