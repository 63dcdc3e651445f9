"""Chat messages in no chat's markup. All text is plain; each chat escapes it for itself."""

import textwrap
from dataclasses import dataclass
from typing import Literal

MESSAGE_WEIGHT = 3900  # under Telegram's 4,096 characters and Slack's 4,000
JUST_NOW = float("inf")  # as `typed_at`: the message has no date, and gets one when stored
Unsafe = Literal["edited", "forwarded", "anonymous"]  # why a message is never carried out


def weight(text: str) -> int:
    """The most room that `text` takes in any chat: escaped, quoted and counted in UTF-16."""
    escapes = 4 * text.count("&") + 3 * (text.count("<") + text.count(">")) + text.count("@")
    return len(text.encode("utf-16-le", "replace")) // 2 + escapes + 2 * text.count("\n") + 3


@dataclass(frozen=True)
class Section:
    text: str
    style: Literal["title", "quote", "plain"] = "plain"
    page: str | None = None  # in a summary: the page that it tells of, and changes with

    def marked(self, bar: str = "│ ") -> str:
        """The text, with a bar before a quote so that an agent's words cannot pass for ours."""
        return textwrap.indent(self.text, bar if self.style == "quote" else "", lambda _: True)


@dataclass(frozen=True)
class Button:
    label: str
    key: str  # names the stored command that a press runs
    page: str | None = None  # as for `Section`


@dataclass(frozen=True)
class Attachment:
    name: str
    text: str


@dataclass(frozen=True)
class Card:
    sections: tuple[Section, ...]
    buttons: tuple[tuple[Button, ...], ...] = ()  # in rows
    closed: bool = False
    file: Attachment | None = None  # the sections are then its caption, of 1,000 characters at most
    topic: str = ""  # of a page: what its title says after the thread's name

    @property
    def text(self) -> str:
        return "\n".join(section.text for section in self.sections)

    @property
    def weight(self) -> int:
        return sum(weight(section.text) for section in self.sections)


@dataclass(frozen=True)
class Outgoing:
    key: str  # lets a chat that keeps history find the message again
    card: Card
    reply_to: str | None = None
    silent: bool = False
    is_page: bool = False
    mentions: tuple[str, ...] = ()  # whom to mention, in a chat where nothing else notifies
    repeat: bool = False  # an earlier try with this key may have been posted

    @property
    def rings(self) -> bool:
        return self.is_page and not self.silent


@dataclass(frozen=True)
class Incoming:
    id: str  # the same for every delivery of one message or press
    user: str
    name: str
    typed_at: float  # the latest moment at which it can have been typed
    text: str = ""
    button: str | None = None
    ref: str | None = None  # the message itself, or the one whose button was pressed
    reply_to: str | None = None
    to_thread: bool = False  # `reply_to` is only the root of a thread
    to_bot: bool = True  # `reply_to` is, or may be, a message of this bot
    addressed: bool = True  # false for what may be talk among people
    unsafe: Unsafe | None = None
    keys: tuple[str, ...] = ()  # the buttons of the message pressed or replied to, if known
    attached: bool = False  # it carries a picture, a file or the like, and `text` is its caption
    hides_more: bool = False  # if the app split the text, the bot would not get the rest
    missed: bool = False  # the chat never delivered it; it was read from its history
