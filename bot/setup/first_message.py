"""Who writes to the bot, and where: the ids that a config needs."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...adapters.messages import Incoming
from ...adapters.problems import Problem
from ...templates.words import say
from .dialogue import complain, confirm, tell

if TYPE_CHECKING:
    from ...adapters.chats.slack.chat import Slack
    from ...adapters.chats.telegram.chat import Telegram

PATIENCE = 180
ACKNOWLEDGE = 0.3  # lets the chat hear that we have the message, so that `run` does not get it
CLOCK_SKEW = 60


@dataclass(frozen=True)
class Sender:
    user: str
    name: str
    chat: str
    text: str
    title: str | None = None
    topic: int | None = None


class Listener:
    """Tells the person when to write, and keeps what arrives from then on."""

    def __init__(self, chat: str, **invitation: object) -> None:
        self.chat, self.polls = chat, 0
        self.senders = asyncio.Queue[Sender]()
        self._invitation, self._problem = invitation, None

    def report(self, problem: Problem | None) -> None:
        if problem is None:
            self.polls += 1
            if self.polls == 1:
                tell(f"{self.chat}_write_now", **self._invitation)
        elif problem != self._problem:
            complain(self.chat, problem)
            self._problem = problem

    async def next(self) -> Sender | None:
        try:
            async with asyncio.timeout(PATIENCE):
                sender = await self.senders.get()
        except TimeoutError:
            return None
        await asyncio.sleep(ACKNOWLEDGE)
        return sender


async def hear_telegram(chat: "Telegram", listener: Listener) -> None:
    began = time.time()
    async for update in chat.updates(listener.report):
        message = update.message
        if not (message and message.text and (user := message.from_user)):
            continue
        # The first poll returns what was waiting. The date catches the rest of a long backlog.
        if listener.polls == 1 or message.date.timestamp() < began - 10 * CLOCK_SKEW:
            continue
        if message.sender_chat or message.forward_origin or message.via_bot or user.is_bot:
            tell("not_a_person")
            continue
        listener.senders.put_nowait(
            Sender(
                str(user.id),
                f"{user.full_name} @{user.username}" if user.username else user.full_name,
                str(message.chat_id),
                message.text,
                message.chat.title,
                message.message_thread_id if message.is_topic_message else None,
            )
        )


async def hear_slack(chat: "Slack", listener: Listener) -> None:
    began, heard = time.time(), set[str]()

    def receive(channel: str, message: Incoming) -> str | None:
        fresh = message.typed_at > began - CLOCK_SKEW and message.id not in heard
        if not (fresh and message.addressed and message.button is None and not message.unsafe):
            return None
        heard.add(message.id)
        listener.senders.put_nowait(Sender(message.user, message.name, channel, message.text))
        return say("setup.heard_you")

    await chat.listen_everywhere(receive, listener.report)


def find_operator(
    runner: asyncio.Runner,
    listener: Listener,
    hear: Callable[[Listener], Coroutine[None, None, None]],
) -> Sender:
    """Anyone can write to a bot, so only a sender whom the person confirms is taken."""
    hearing = runner.get_loop().create_task(hear(listener))
    try:
        while True:
            sender = runner.run(listener.next())
            if hearing.done():
                hearing.result()
            if sender is None:
                if not confirm("keep_waiting", default=True):
                    raise EOFError
            elif confirm("is_this_you", default=False, sender=sender):
                return sender
            else:
                tell("still_waiting")
    finally:
        # A library that is cancelled mid-call can swallow it.
        while hearing.cancel():
            runner.run(asyncio.wait([hearing], timeout=1))
