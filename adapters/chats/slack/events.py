"""Slack's events, slash commands and presses as incoming messages.

A reference is `channel:ts:root`, where `root` is the first message of the Slack thread.
"""

from typing import Any

from ...messages import Incoming
from . import blocks
from .text import as_typed

Json = dict[str, Any]
_UMBRELLA_COMMAND = "/warden"


def ref_of(channel: str, message: Json) -> str:
    return f"{channel}:{message['ts']}:{message.get('thread_ts') or message['ts']}"


def read_message(event: Json, bot_user: str) -> Incoming | None:
    edited = event.get("subtype") == "message_changed" or "edited" in event
    message = event.get("message") or event
    ordinary = message.get("subtype") in (None, "thread_broadcast", "file_share")
    text, attached = message.get("text") or "", bool(message.get("files"))
    if message.get("bot_id") or not (ordinary and message.get("user") and (text or attached)):
        return None
    if edited and "edited" not in message:  # a link preview or a reply count has changed it
        return None
    channel, mention = event["channel"], f"<@{bot_user}>"
    root = message.get("thread_ts") if message.get("thread_ts") != message["ts"] else None
    shared = any(attachment.get("is_share") for attachment in message.get("attachments") or [])
    ref = ref_of(channel, message)
    return Incoming(
        # A mention arrives as two events with different ids, so the message names itself.
        id=f"edit:{ref}" if edited else ref,
        user=message["user"],
        name=(message.get("user_profile") or {}).get("real_name") or message["user"],
        typed_at=int(float(message["ts"])) + 1,
        text=as_typed(text.replace(mention, ""), message.get("blocks")).strip(),
        ref=ref,
        reply_to=root and f"{channel}:{root}:{root}",
        to_thread=True,
        to_bot=message.get("parent_user_id", bot_user) == bot_user,
        addressed=mention in text
        or message.get("parent_user_id") == bot_user
        or channel.startswith("D"),
        unsafe="edited" if edited else "forwarded" if shared else None,
        attached=attached,
    )


def read_command(body: Json, now: float) -> Incoming:
    text = as_typed(body.get("text") or "")
    line = (
        f"/{text or 'help'}"
        if body["command"] == _UMBRELLA_COMMAND
        else f"{body['command']} {text}"
    )
    user = body["user_id"]
    return Incoming(f"slash:{body['trigger_id']}", user, body.get("user_name") or user, now, line)


def read_press(body: Json, now: float) -> Incoming:
    action, user = body["actions"][0], body["user"]
    return Incoming(
        id=f"press:{action['action_ts']}:{user['id']}",
        user=user["id"],
        name=user.get("username") or user["id"],
        typed_at=now,
        button=action.get("value") or "",
        ref=ref_of(body["channel"]["id"], body["message"]),
        keys=blocks.keys(body["message"]),
    )
