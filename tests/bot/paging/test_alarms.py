"""An alarm goes through the outbox worker without any state, and is never doubled."""

import pytest

from threadwarden.adapters.chats import Chat, MaybeSent, NotSent
from threadwarden.adapters.problems import Problem
from threadwarden.bot.paging.pager import send_alarm


class Failing(Chat):
    name = "chat"

    def __init__(self, *failures):
        self.failures, self.tries = list(failures), []

    async def post(self, message):
        self.tries.append(message)
        if self.failures:
            raise self.failures.pop(0)
        return message.key


async def test_an_alarm_with_an_unclear_result_counts_as_sent():
    await send_alarm(chat := Failing(MaybeSent()), "Trouble", "Fix it")

    assert [(message.card.text, message.rings) for message in chat.tries] == [
        ("Trouble\nFix it", True)
    ]


async def test_a_refused_alarm_is_left_to_its_caller_and_the_next_has_its_own_key():
    chat = Failing(NotSent(Problem("unreachable")))
    with pytest.raises(NotSent):
        await send_alarm(chat, "Trouble", "Fix it")

    await send_alarm(chat, "Trouble", "Fix it")

    assert len({message.key for message in chat.tries}) == len(chat.tries) == 2
