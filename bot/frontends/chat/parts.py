"""A long text that the chat's app has sent as several messages."""

from collections.abc import Sequence
from dataclasses import replace

from ....adapters.messages import Incoming
from .meaning import verb_of

LONG = 2000  # apps cut at a break in the second half of their 4,000 characters or so
WAIT = 3  # for the next part


def may_go_on(message: Incoming) -> bool:
    return len(message.text.encode("utf-16-le", "replace")) // 2 >= LONG


def continues(message: Incoming, earlier: Incoming) -> bool:
    return (
        may_go_on(earlier)
        and (message.user, message.button) == (earlier.user, None)
        and message.reply_to in (None, earlier.reply_to)
        and abs(message.typed_at - earlier.typed_at) <= WAIT + 1  # dates are whole seconds
        and not (message.text.startswith("/") and verb_of(message))
    )


def of(first: Incoming, waiting: Sequence[Incoming]) -> list[Incoming]:
    parts = [first]
    for message in waiting:
        if message.id != first.id and continues(message, parts[-1]):
            parts.append(message)
    return parts


def joined(parts: Sequence[Incoming]) -> Incoming:
    """The break at which the app cut is lost, and a new line stands for it."""
    text = "\n".join(part.text for part in parts)
    return replace(parts[0], text=text, attached=any(part.attached for part in parts))
