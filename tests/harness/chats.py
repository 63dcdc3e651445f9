"""Each chat as an operator sees it, behind one interface."""

import html
import re

import pytest

from harness.waiting import eventually
from standins import fake_lark, fake_slack, fake_telegram

USUAL_BUTTONS = ("More", "Snooze", "Deny and say why")
OVERVIEW = re.compile(r"(Threadwarden stopped .*)?\d+ waiting · \d+ running")


def only_on(*names):
    """Narrows the `chat` fixture, for a story in which the other chats would add nothing."""
    return pytest.mark.parametrize("chat", names, indirect=True)


class Message:
    """Something that the bot posted, as it reads now."""

    def __init__(self, chat, record):
        self.chat, self.record = chat, record

    @property
    def text(self):
        return self.chat.text_of(self.record)

    @property
    def all_buttons(self):
        return self.chat.buttons_of(self.record)

    @property
    def buttons(self):
        """Without those that nearly every page has, which `test_aids.py` covers."""
        return [label for label in self.all_buttons if not label.startswith(USUAL_BUTTONS)]

    @property
    def mentions(self):
        """Whom it pings, in Slack and Lark."""
        return [re.sub(r"^@|^<at id=|>$", "", ping) for ping in self.record["pings"]]

    def has(self, *phrases):
        return all(phrase in self.text for phrase in phrases)

    async def expect_edit(self, *phrases, buttons=None):
        def edited():
            return self.has(*phrases) and buttons in (None, self.buttons)

        await eventually(edited, lambda: f"{phrases} and {buttons} in {self!r}")

    async def expect_closed(self, *phrases):
        await self.expect_edit(*phrases, buttons=[])
        assert self.all_buttons == []

    async def delete(self):
        await self.chat.fake.delete(self.record[self.chat.id_field])

    async def press(self, label, **who):
        return await self.chat.press(self.record, label, **who)

    async def reply(self, text, **who):
        return await self.chat.reply(self.record, text, **who)

    def __repr__(self):
        return f"<{self.chat.name}: {self.text!r} {self.buttons}>"


class ChatView:
    """A subclass says how its chat is configured, how it shows a message, and how one writes."""

    place_key = "chat_id"  # the config's key for `chat_id`
    id_field = "message_id"  # of a message's record
    pin = False  # the overview would take the faults that a test has meant for a page
    refusal = "not_ok"  # a fault after which the bot knows that nothing was posted

    def __init__(self, fake):
        self.fake = fake
        self._expected = set()

    def config(self, excerpts):
        return {
            self.place_key: self.chat_id,
            "operators": [self.operator],
            "excerpts": excerpts,
            "pin": self.pin,
            "api_url": self.fake.base_url.removesuffix("/bot"),
        }

    def listening(self):
        """A chat without sockets keeps its updates until they are fetched."""
        return self.fake.state().get("connections") != 0

    async def press(self, record, label, **who):
        return await self.fake.press(record[self.id_field], label, **who)

    @property
    def unexpected(self):
        """The overview comes on a timer, so it counts only in a test that has asked for it."""
        numbered = enumerate(self.fake.messages)
        fresh = (Message(self, record) for at, record in numbered if at not in self._expected)
        return [message for message in fresh if self.pin or not OVERVIEW.match(message.text)]

    async def expect(self, *phrases):
        """Wait for one message, not yet expected, that holds all the phrases."""
        message = await eventually(
            lambda: next((m for m in self.unexpected if m.has(*phrases)), None),
            lambda: f"{phrases} among {self.unexpected}",
        )
        self._expected.add(next(n for n, r in enumerate(self.fake.messages) if r is message.record))
        return message

    def take_all(self):
        messages = self.unexpected
        self._expected = set(range(len(self.fake.messages)))
        return messages


class TelegramView(ChatView):
    name = "telegram"
    operator, stranger = fake_telegram.OPERATOR, 666
    chat_id, topic = fake_telegram.OPERATOR, None
    edit_method = "editMessageText"

    def config(self, excerpts):
        return super().config(excerpts) | ({"topic": self.topic} if self.topic else {})

    def secrets(self):
        return {"TELEGRAM_BOT_TOKEN": self.fake.token}

    def text_of(self, record):
        return record["text"].replace("\u2060", "")

    def buttons_of(self, record):
        return [button["text"] for button in record["buttons"]]

    def follows(self, later, earlier):
        return later.record["reply_to"] == earlier.record["message_id"]

    async def command(self, line, **how):
        return await self.fake.say(f"/{line}", **{"chat": self.chat_id, "topic": self.topic} | how)

    async def reply(self, record, text, **who):
        where = {"chat": record["chat"], "topic": record["topic"], "reply_to": record["message_id"]}
        return await self.fake.say(text, **where, **who)

    async def press(self, record, label, **who):
        return await super().press(record, label, chat=record["chat"], **who)


class SlackView(ChatView):
    name = "slack"
    operator, stranger = fake_slack.OPERATOR, "U0STRANGER"
    place_key, chat_id = "channel", fake_slack.CHANNEL
    id_field, edit_method = "ts", "chat.update"

    def secrets(self):
        return {"SLACK_BOT_TOKEN": self.fake.bot_token, "SLACK_APP_TOKEN": self.fake.app_token}

    def text_of(self, record):
        texts = [block["text"] for block in record["blocks"] if "text" in block]
        sections = [text["text"] for text in texts if text["type"] == "plain_text"]
        return html.unescape("\n".join(sections) or record["text"]).replace("│ ", "")

    def buttons_of(self, record):
        rows = [block["elements"] for block in record["blocks"] if block["type"] == "actions"]
        return [button["text"]["text"] for row in rows for button in row]

    def follows(self, later, earlier):
        root = earlier.record.get("thread_ts", earlier.record["ts"])
        return later.record.get("thread_ts") == root

    async def command(self, line, **how):
        return await self.fake.slash(f"/warden {line}", **how)

    async def press(self, record, label, **who):
        return await super().press(record, label, **{"channel": record["channel"]} | who)

    async def reply(self, record, text, **who):
        where = {"channel": record["channel"], "thread_ts": record.get("thread_ts", record["ts"])}
        return await self.fake.say(text, **where | who)


class LarkView(ChatView):
    name = "lark"
    operator, stranger = fake_lark.OPERATOR, "ou_stranger"
    chat_id = fake_lark.GROUP
    edit_method = "patch"

    def secrets(self):
        return {"LARK_APP_ID": self.fake.app_id, "LARK_APP_SECRET": self.fake.app_secret}

    def text_of(self, record):
        return record["text"].replace("│ ", "").replace("\u2060", "")

    def buttons_of(self, record):
        return [button["label"] for button in record["buttons"]]

    def follows(self, later, earlier):
        return later.record.get("parent_id") == earlier.record["message_id"]

    async def command(self, line, **how):
        return await self.fake.say(f"@{fake_lark.BOT} /{line}", **{"chat": self.chat_id} | how)

    async def reply(self, record, text, **who):
        return await self.fake.say(text, record["chat_id"], parent=record["message_id"], **who)
