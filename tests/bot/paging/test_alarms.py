"""An alarm goes through the outbox worker without any state, and is neither lost nor doubled."""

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


async def test_an_alarm_with_an_unclear_result_is_repeated_with_a_mark():
    await send_alarm(chat := Failing(MaybeSent()), "Trouble", "Fix it")

    assert [(m.card.text, m.rings) for m in chat.tries] == [
        ("Trouble\nFix it", True),
        ("Repeat: you may have had this already.\nTrouble\nFix it", True),
    ]


async def test_a_refused_alarm_is_tried_again_and_the_next_has_its_own_key():
    chat = Failing(NotSent(Problem("unreachable")))

    for _ in range(2):
        await send_alarm(chat, "Trouble", "Fix it")

    assert [message.repeat for message in chat.tries] == [False] * 3
    assert len({message.key for message in chat.tries}) == 2
