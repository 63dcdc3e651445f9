"""Translates between Slack's JSON and our cards and incoming messages.

A reference is `channel:ts:root`, where `root` is the first message of the Slack thread.
"""

import html
import itertools
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

from ...messages import JUST_NOW, Card, Incoming
from .. import Json, link_as_text

SECTION_LIMIT = 3000
BUTTONS_IN_A_BLOCK = 25
NOTIFICATION_BYTES = 4000  # Slack's documents give this limit both in characters and in bytes
_UMBRELLA_COMMAND = "/warden"
_WRAPPED = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_ADDRESS = re.compile(r"\w+://|mailto:|tel:")
_NAME = r":([a-z0-9_+-]+):(?::skin-tone-([2-6]):)?"
_EMOJI = re.compile(_NAME)
# In a message without blocks, only names that stand alone and outside code count as emoji.
_CODE_OR_FREE = re.compile(
    rf"```.*?```|`[^`\n]+`|(?<![^\s.,!?\x80-\U0010ffff])(?:{_NAME})+(?![\w:])", re.ASCII | re.DOTALL
)
_WORD = re.compile(r"[A-Za-z0-9]{2}")


# ---- sending ----


def content(card: Card, mentioned: Sequence[str], key: str | None = None) -> Json:
    """Renders a card. Its text goes in `plain_text`, where nothing is parsed or pinged."""
    text = html.escape("\n".join(section.marked() for section in card.sections), quote=False)
    blocks: list[Json] = [
        # Without `expand`, the end of a command would lie behind "see more".
        {"type": "section", "text": _text(piece), "expand": True}
        for piece in _pieces(text)
        if piece.strip()
    ]
    if mentions := " ".join(f"<@{user}>" for user in mentioned):
        pings = {"type": "mrkdwn", "text": mentions, "verbatim": True}
        blocks.append({"type": "section", "text": pings})
        text = f"{mentions} {text}"
    rows = list(card.buttons)
    if len(rows) > BUTTONS_IN_A_BLOCK:  # a message holds 50 blocks
        flat = tuple(itertools.chain(*rows))
        starts = range(0, len(flat), BUTTONS_IN_A_BLOCK)
        rows = [flat[at : at + BUTTONS_IN_A_BLOCK] for at in starts]
    for row in rows:
        buttons = [
            {"type": "button", "text": _text(b.label), "action_id": f"tw-{n}", "value": b.key}
            for n, b in enumerate(row)
        ]
        blocks.append({"type": "actions", "elements": buttons})
    if key and blocks:  # not in the metadata, which Slack may drop without an error
        blocks[0]["block_id"] = key
    notification = text.encode(errors="replace")[:NOTIFICATION_BYTES].decode(errors="ignore")
    return {"text": notification, "blocks": blocks, "parse": "none", "link_names": False}


def _text(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def _pieces(text: str) -> Iterator[str]:
    while len(text) > SECTION_LIMIT:
        cut = text.rfind("\n", 1, SECTION_LIMIT)
        if cut < 0:
            entity = text.rfind("&", SECTION_LIMIT - 5, SECTION_LIMIT)
            cut = entity if entity > 0 else SECTION_LIMIT
        yield text[:cut]
        text = text[cut:].removeprefix("\n")
    yield text


def has_key(message: Json, key: str) -> bool:
    return any(block.get("block_id") == key for block in message.get("blocks") or [])


def keys(message: Json) -> tuple[str, ...]:
    rows = [block for block in message.get("blocks") or [] if block["type"] == "actions"]
    return tuple(button.get("value") or "" for row in rows for button in row["elements"])


# ---- receiving ----


def ref_of(channel: str, message: Json) -> str:
    return f"{channel}:{message['ts']}:{message.get('thread_ts') or message['ts']}"


def read_message(event: Json, bot_user: str) -> Incoming | None:
    edited = event.get("subtype") == "message_changed" or "edited" in event
    message = event.get("message") or event
    ordinary = message.get("subtype") in (None, "thread_broadcast", "file_share")
    text, attached = message.get("text") or "", bool(message.get("files"))
    from_a_person = not message.get("bot_id") and message.get("user") not in (None, "", bot_user)
    if not (from_a_person and ordinary and (text or attached)):
        return None
    if edited and "edited" not in message:  # a link preview or a reply count has changed it
        return None
    channel, mention = event["channel"], f"<@{bot_user}>"
    root = message.get("thread_ts") if message.get("thread_ts") != message["ts"] else None
    shared = any(attachment.get("is_share") for attachment in message.get("attachments") or [])
    in_our_thread = message.get("parent_user_id") == bot_user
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
        addressed=mention in text or in_our_thread or channel.startswith("D"),
        unsafe="edited" if edited else "forwarded" if shared else None,
        attached=attached,
    )


def read_command(body: Json) -> Incoming:
    command, text = body["command"], as_typed(body.get("text") or "")
    line = f"/{text or 'help'}" if command == _UMBRELLA_COMMAND else f"{command} {text}"
    user, name = body["user_id"], body.get("user_name")
    return Incoming(f"slash:{body['trigger_id']}", user, name or user, JUST_NOW, line)


def read_press(body: Json) -> Incoming:
    action, user = body["actions"][0], body["user"]
    return Incoming(
        id=f"press:{action['action_ts']}:{user['id']}",
        user=user["id"],
        name=user.get("username") or user["id"],
        typed_at=JUST_NOW,
        button=action.get("value") or "",
        ref=ref_of(body["channel"]["id"], body["message"]),
        keys=keys(body["message"]),
    )


def as_typed(text: str, blocks: object = None) -> str:
    """Undoes Slack's escapes, wrapped links and emoji names."""
    if _EMOJI.search(text):
        text = _by_blocks(text, blocks) if blocks else _CODE_OR_FREE.sub(_by_guess, text)
    text = _WRAPPED.sub(_unwrapped, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _unwrapped(wrapped: re.Match[str]) -> str:
    target, label = wrapped[1], wrapped[2] or ""
    if _ADDRESS.match(target):
        return link_as_text(label, target)
    if target[0] in "@#!":  # a person, a channel, or a group such as `here`
        return target[0].replace("!", "@") + (label.lstrip("@#") or target[1:])
    return wrapped[0]


def _by_guess(found: re.Match[str]) -> str:
    return found[0] if found[0].startswith("`") else _EMOJI.sub(_character, found[0])


def _by_blocks(text: str, blocks: object) -> str:
    """The blocks say which of the names in the text, in their order, stand for emoji."""
    meant = defaultdict[str, deque[Json | None]](deque)
    for leaf in _leaves(blocks):
        if leaf.get("type") == "emoji":
            meant[leaf["name"].partition(":")[0]].append(leaf)
        else:
            for name in _EMOJI.finditer(f"{leaf.get('url', '')} {leaf.get('text', '')}"):
                meant[name[1]].append(None)

    def restored(name: re.Match[str]) -> str:
        leaf = meant[name[1]].popleft() if meant[name[1]] else None
        around = text[name.start() - 1 : name.start()] + text[name.end() : name.end() + 1]
        if leaf is None or _WORD.match(around):  # the app also finds one in `a:b:c`
            return name[0]
        points = leaf.get("unicode")
        return "".join(chr(int(p, 16)) for p in points.split("-")) if points else _character(name)

    return _EMOJI.sub(restored, text)


def _leaves(node: Any) -> Iterator[Json]:
    for child in node if isinstance(node, list) else ():
        yield from _leaves(child["elements"]) if "elements" in child else (child,)


def _character(name: re.Match[str]) -> str:
    """The emoji's character. A workspace's custom emoji has none, and keeps its name."""
    if country := re.fullmatch(r"flag-([a-z]{2})", name[1]):
        return "".join(chr(ord(letter) - ord("a") + 0x1F1E6) for letter in country[1])
    import emoji  # its tables are large

    alias = f":{re.sub(r'(?<=.)-', '_', name[1])}:"
    if (plain := emoji.emojize(alias, language="alias")) == alias:
        return name[0]
    if not name[2]:
        return plain
    return plain[0] + chr(0x1F3FB + int(name[2]) - 2) + plain[1:].removeprefix("\ufe0f")
