"""Answers that the chats' documents and source give, put to the adapters alone."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from threadwarden.adapters.chats import Lookup, MaybeSent, NotSent, Unsendable
from threadwarden.adapters.chats.slack.chat import Slack
from threadwarden.adapters.chats.telegram.chat import GENERAL_TOPIC, Telegram
from threadwarden.adapters.messages import MESSAGE_WEIGHT, Card, Outgoing, Section

from harness.waiting import PATIENCE, eventually
from standins.fake_slack import CHANNEL, FakeSlack
from standins.fake_telegram import FORUM, FakeTelegram

PAGE = Outgoing("a-key", Card((Section("t1 needs your approval"),)))


@pytest.fixture
async def telegram():
    async with FakeTelegram() as fake, AsyncExitStack() as stack:
        chat = Telegram(fake.token, fake.base_url.removesuffix("/bot"), FORUM, topic=GENERAL_TOPIC)
        stack.push_async_callback(chat.close)
        yield fake, chat


@pytest.fixture
async def slack():
    async with FakeSlack() as fake, AsyncExitStack() as stack:
        chat = Slack(fake.bot_token, fake.app_token, fake.base_url, CHANNEL)
        stack.push_async_callback(chat.close)
        yield fake, chat


async def problem_of_a_post(chat):
    with pytest.raises(NotSent) as refusal:
        await chat.post(PAGE)
    return refusal.value.problem.name


async def test_telegram_keeps_a_page_when_a_400_is_about_the_chat_or_the_bot(telegram):
    fake, chat = telegram
    for fake.refusing in (
        "CHAT_WRITE_FORBIDDEN",
        "CHAT_SEND_PLAIN_FORBIDDEN",
        "CHAT_RESTRICTED",
        "PEER_ID_INVALID",
        "FROZEN_METHOD_INVALID",
        "TOPIC_CLOSED",
        "have no write access to the chat",
        "not enough rights to send text messages to the chat",
        "Logged out",
    ):
        assert await problem_of_a_post(chat) == "telegram_chat", fake.refusing


async def test_telegram_gives_up_only_on_a_400_about_the_message(telegram):
    fake, chat = telegram
    for fake.refusing in (
        "message is too long",
        "text must be encoded in UTF-8",
        "ENTITIES_TOO_LONG",
        "BUTTON_DATA_INVALID",
        "reply markup is too long",
    ):
        with pytest.raises(Unsendable):
            await chat.post(PAGE)


async def test_a_send_that_telegrams_restart_cut_short_may_have_been_posted(telegram):
    fake, chat = telegram
    await fake.fault("restart")

    with pytest.raises(MaybeSent):
        await chat.post(PAGE)

    assert len(fake.messages) == 1


async def test_only_telegram_itself_can_call_a_token_wrong(telegram):
    fake, chat = telegram
    await fake.fault("404", "getMe")

    assert [(p.detail, p.fatal) for p in await chat.check()] == [("HTTP 404", False)]
    fake.token = "another"
    assert [problem.fatal for problem in await chat.check()] == [True]


async def test_a_page_reaches_a_forums_general_topic(telegram):
    fake, chat = telegram

    await chat.post(PAGE)

    assert [(message["chat"], message["topic"]) for message in fake.messages] == [(FORUM, None)]


async def test_slack_names_a_channel_that_is_closed_to_the_bot(slack):
    fake, chat = slack
    for fake.refusing in ("restricted_action_read_only_channel", "ekm_access_denied"):
        assert await problem_of_a_post(chat) == "slack_channel", fake.refusing
    fake.refusing = "rate_limited"
    assert await problem_of_a_post(chat) == "rate_limited"


async def test_slack_finds_a_page_by_its_own_key_though_metadata_is_dropped(slack):
    _, chat = slack
    ref = await chat.post(PAGE)

    assert await chat.find(PAGE, since=0) == ref
    assert await chat.find(Outgoing("another-key", PAGE.card), since=0) is Lookup.ABSENT


async def test_slack_takes_a_full_page_of_wide_characters_whole(slack):
    fake, chat = slack
    text = "試" * (MESSAGE_WEIGHT - 3)
    card = Card((Section(text),))

    await chat.edit(await chat.post(Outgoing("a-key", card)), card)

    assert "".join(block["text"]["text"] for block in fake.messages[0]["blocks"]) == text
    assert all(block["expand"] for block in fake.messages[0]["blocks"])


async def test_slack_acknowledges_only_what_has_been_stored(slack):
    fake, chat = slack
    fake.ack_timeout, fake.retry_delays, tries = 0.5, (0,) * 50, []

    def accept(message):
        tries.append(message.text)
        if tries.count(message.text) == 1:
            raise OSError("the disk is full")
        return "stored"

    listening = asyncio.create_task(chat.listen(accept, lambda _: None))
    await eventually(lambda: fake.links_opened)
    await fake.say("an event")
    await eventually(lambda: fake.all_confirmed)
    refused = await fake.slash("/warden status")
    fake.ack_timeout = PATIENCE
    taken = await fake.slash("/warden status")
    listening.cancel()
    await asyncio.wait([listening])

    assert fake.envelopes[0]["acked_at"] is None and tries.count("an event") >= 2
    assert (refused["ok"], taken["payload"]) == (False, {"text": "stored"})
