"""Which Telegram updates are meant for us, and which of those may never command."""

import re
from typing import Literal

import telegram

from ...messages import Incoming
from .text import as_typed

_COMMAND = re.compile(r"\s*/([\w-]+)(?:@(\w+))?")


def read_update(
    update: telegram.Update, me: telegram.User, chat_id: int, topic: int | None, now: float
) -> Incoming | None:
    if query := update.callback_query:
        if not (query.message and query.data and query.message.chat.id == chat_id):
            return None
        user, ref = query.from_user, f"{chat_id}:{query.message.message_id}"
        return Incoming(
            f"press:{query.id}",
            str(user.id),
            user.full_name,
            now,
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
    if command := _COMMAND.match(text):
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
        unsafe=_unsafe(update, message),
        keys=_keys(parent) if to_bot else (),
        attached=attached,
        hides_more=not (to_bot or message.chat.type == "private" or me.can_read_all_group_messages),
    )


def _keys(message: telegram.MaybeInaccessibleMessage | None) -> tuple[str, ...]:
    markup = message.reply_markup if isinstance(message, telegram.Message) else None
    rows = markup.inline_keyboard if markup else ()
    return tuple(str(button.callback_data) for row in rows for button in row)


def _unsafe(
    update: telegram.Update, message: telegram.Message
) -> Literal["edited", "forwarded", "anonymous"] | None:
    if update.edited_message:
        return "edited"
    if message.forward_origin or message.via_bot:
        return "forwarded"
    return "anonymous" if message.sender_chat else None
