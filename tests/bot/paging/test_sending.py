"""No page is lost and none comes twice, whatever a chat answers."""

from dataclasses import replace

import pytest

from threadwarden.adapters.messages import Card, Section
from threadwarden.adapters.store.outbox import Entry, Priority
from threadwarden.bot.paging.outbox_worker import FIRST_PAUSE

from harness.chats import only_on
from harness.links import REPEAT, expect_link, posts
from harness.waiting import eventually
from standins.fake_slack import UNJOINED
from standins.service import LATE

pytestmark = pytest.mark.filterwarnings("ignore:.*`retry_after` will be of type")


async def test_a_refused_page_is_retried_and_arrives_once_unmarked(world, chat):
    await world.start(chat)
    thread = await world.thread()
    kinds = [chat.refusal, "429", *["404"] * (chat is world.telegram)]
    for kind in kinds:
        await chat.fake.fault(kind)

    await thread.prompt("@escalate true")

    assert not (await chat.expect("needs your approval")).has(REPEAT)
    assert [call.get("fault") for call in posts(chat)] == [*kinds, None]


@only_on("slack", "lark")
async def test_an_open_page_mentions_the_operators_and_nothing_quiet_does(world, chat):
    world.configure(chat)
    await world.start_bot(attached=False)
    put, operators = world.daemon.bot.pager.put, chat.config(True)["operators"]
    entry = Entry(chat.name, "1", "page", Priority.PAGE, Card((Section("asking"),)), "t1", "1")

    put(entry)
    page = await chat.expect("asking")
    assert page.mentions == operators
    put(replace(entry, card=Card((Section("still asking"),))))
    await page.expect_edit("still")
    assert page.mentions == operators
    put(replace(entry, card=Card((Section("over"),), closed=True)))
    await page.expect_edit("over")
    put(replace(entry, subject="2", card=Card((Section("verified"),)), silent=True))

    assert page.mentions == (await chat.expect("verified")).mentions == []


async def test_a_page_is_sent_only_once_confirmed_and_status_shows_the_failure(world):
    """slopus/happy#1511"""
    await world.start(world.telegram, world.slack)
    thread = await world.thread()
    for chat in world.chats:
        await chat.fake.fault("not_ok", times=1000)

    await thread.prompt("@escalate true")
    for chat in world.chats:
        await expect_link(world, chat, "pages are kept and retried", queued=1)
    await world.stop()
    for chat in world.chats:
        chat.fake.mend()
    await world.start_bot()

    for chat in world.chats:
        assert not (await chat.expect("needs your approval")).has(REPEAT)
        await expect_link(world, chat, None, queued=0)


async def test_nothing_is_sent_while_the_chat_has_asked_for_a_pause(world, chat):
    await world.start(chat)
    first, second = await world.thread("first"), await world.thread("second")
    await chat.fake.fault("429", seconds=3600)
    await first.prompt("@escalate true")
    await expect_link(world, chat, "slow down", queued=1)

    await second.prompt("@escalate true")

    await expect_link(world, chat, "slow down", queued=2)
    await world.stop()
    assert len(posts(chat)) == 1


async def test_slack_finds_a_page_whose_answer_was_lost(world):
    await world.start(slack := world.slack)
    thread = await world.thread()
    for kind in ("drop", "hang"):
        await slack.fake.fault(kind, seconds=0.3)

    await thread.prompt("@escalate true")
    page = await slack.expect("needs your approval")
    await thread.answer_at_keyboard(decision="accept")

    await page.expect_closed()
    ended = await slack.expect("ended its turn")  # this one is looked for in the page's thread
    assert slack.follows(ended, page)
    await thread.work()
    await ended.expect_closed("A new turn has begun")
    assert [call["fault"] for call in posts(slack)] == ["drop", "hang"]


async def test_slack_sends_again_what_its_history_lacks(world):
    await world.start(world.slack)
    thread = await world.thread()
    await world.slack.fake.fault("lose", times=2)
    await world.slack.fake.fault("500")

    await thread.prompt("@escalate true")

    assert (await world.slack.expect("needs your approval")).buttons == ["Approve", "Deny", "Abort"]
    assert len(posts(world.slack)) == 2


async def test_a_chat_that_stores_and_then_fails_gets_one_marked_repeat_at_most(world, lark):
    await world.start(world.telegram, world.slack, lark)
    thread = await world.thread()
    for chat in world.chats:
        for kind in LATE:
            await chat.fake.fault(kind)

    await thread.prompt("@escalate true ;; @hang")

    first, *found = [await chat.expect("needs your approval") for chat in world.chats]
    repeat = await world.telegram.expect(REPEAT, "needs your approval")
    assert not any(page.has(REPEAT) for page in (first, *found))
    world.slack.fake.mend()
    await world.settle()
    await first.press("Approve")
    await world.expect_sent("answer", delivery="delivered")
    for page in (first, repeat, *found):
        await page.expect_closed("Approved")


@only_on("telegram", "slack")
async def test_a_reply_to_an_unrecorded_copy_answers_its_page(world, chat):
    await world.start(chat)
    thread = await world.thread()
    await chat.fake.fault("late_502")
    await world.slack.fake.fault("500", "conversations.history")
    await thread.prompt("@ask Where? ;; @hang")
    first, repeat = await chat.expect("Where?"), await chat.expect(REPEAT, "Where?")

    await first.reply("In the cellar")

    await chat.expect("answer t1", "delivered")
    await world.expect_model_saw("In the cellar")
    for page in (first, repeat):
        await page.expect_closed()


async def test_a_press_closes_its_page_while_every_post_still_fails(world):
    await world.start(chat := world.telegram)
    thread = await world.thread()
    await chat.fake.fault("late_503", times=1000)
    await thread.prompt("@escalate true ;; @hang")
    page = await chat.expect("needs your approval")

    await page.press("Deny")
    await chat.command("status")

    await page.expect_closed("Denied")
    await expect_link(world, chat, "HTTP 503")
    await world.stop()
    assert [message for message in chat.take_all() if not message.has("watched")] == []


async def test_a_long_run_of_5xx_that_stores_nothing_costs_no_page(world, lark):
    await world.start(world.telegram, world.slack, lark)
    thread = await world.thread()
    for chat in world.chats:
        await chat.fake.fault("500", times=1000)
    await thread.prompt("@escalate true")
    await eventually(lambda: all(sum("fault" in c for c in v.fake.calls) > 2 for v in world.chats))

    for chat in world.chats:
        await expect_link(world, chat, "cannot be reached", queued=1)
        chat.fake.mend()

    for chat in world.chats:
        assert "Approve" in (await chat.expect("needs your approval")).buttons


@only_on("telegram", "slack")
async def test_after_two_unclear_tries_a_notice_becomes_the_page_once_confirmed(world, chat):
    world.slack.fake.scopes = ("chat:write", "commands")
    await world.start(chat, paging={"reminders": 0})
    thread = await world.thread()
    await chat.fake.fault("late_502", times=3, if_taken=True)
    await thread.prompt("@escalate true")
    await chat.expect(REPEAT)
    await chat.expect("needs your approval")
    await world.settle()
    await world.stop()
    await world.start_bot()

    await world.advance(seconds=FIRST_PAUSE)
    await chat.expect("a page about t1 may not have reached you")
    await expect_link(world, chat, None, queued=1)
    await world.advance(seconds=4 * FIRST_PAUSE)

    assert "Approve" in (await chat.expect(REPEAT, "needs your approval")).buttons
    assert len(posts(chat)) == 4


async def test_a_reply_that_broke_off_twice_is_counted_in_status(world):
    world.configure(chat := world.telegram)
    await world.start_bot(attached=False)
    await chat.fake.fault("drop", times=2, if_taken=True)
    await chat.command("help")
    await chat.expect(REPEAT)
    await chat.expect("/steer")

    await expect_link(world, chat, None, unconfirmed=1)
    await chat.command("status")
    await chat.expect("1 message may not have arrived")


async def test_a_notice_that_a_stored_state_owes_is_sent(world):
    world.configure(chat := world.telegram)
    await world.start_bot(attached=False)
    world.daemon.bot.engine.store.db.set("doubts:telegram", ["t4"])
    await world.stop()

    await world.start_bot(attached=False)

    await chat.expect("a page about t4 may not have reached you")


async def test_an_outage_of_one_chat_loses_nothing_and_holds_up_no_other(world, chat):
    other = world.slack if chat is world.telegram else world.telegram
    await world.start(chat, other)
    thread = await world.thread()
    await chat.fake.outage()
    await expect_link(world, chat, "cannot be reached")

    await thread.prompt("@escalate true ;; @hang")
    elsewhere = await other.expect("needs your approval")
    await other.command("status")
    await other.expect(f"{chat.name}: cannot be reached", "1 message queued")
    await chat.fake.outage(False)

    page = await chat.expect("needs your approval")
    await expect_link(world, chat, None, queued=0)
    await page.press("Deny")
    await world.expect_sent("answer", delivery="delivered")
    await elsewhere.expect_closed("Denied")


async def test_a_send_that_hangs_in_one_chat_holds_up_no_other(world):
    await world.start(world.slack, world.telegram)
    thread = await world.thread()
    await world.slack.fake.fault("hang", seconds=3600)

    await thread.prompt("@escalate touch first ;; @escalate touch second")
    await world.slack.expect("touch first")
    await (await world.telegram.expect("touch first")).press("Deny")

    await world.expect_sent("answer", delivery="delivered")
    await world.telegram.expect("touch second")
    assert len(posts(world.slack)) == 1
    await world.slack.fake.outage()
    await world.slack.fake.outage(False)
    await world.slack.expect("touch second")


async def test_a_chat_that_is_down_at_the_start_is_joined_later(world, chat):
    world.configure(chat)
    world.chats = []  # there is no listener to wait for
    await chat.fake.outage()
    await world.start_bot(attached=False)
    await expect_link(world, chat, "cannot be reached")

    await chat.fake.outage(False)

    await expect_link(world, chat, None)
    await chat.command("status")
    await chat.expect("0 threads watched")
    if chat is world.telegram:
        await eventually(lambda: chat.fake.commands, lambda: "the menu of commands")


async def test_a_page_whose_cause_ended_in_an_outage_arrives_closed_and_silent(world):
    await world.start(telegram := world.telegram)
    thread = await world.thread()
    await telegram.fake.fault("not_ok", times=1000)
    await thread.prompt("@escalate true ;; @hang")
    await expect_link(world, telegram, "cannot be reached", queued=1)
    await thread.answer_at_keyboard(decision="accept")
    await thread.expect_state("progressing")

    telegram.fake.mend()

    page = await telegram.expect("needs your approval", "Answered at the keyboard")
    assert (page.buttons, page.record["silent"]) == ([], True)


async def test_a_blocked_bot_keeps_its_pages_and_status_names_the_fix(world):
    await world.start(telegram := world.telegram)
    thread = await world.thread()
    await telegram.fake.block()
    await thread.prompt("@escalate true")
    await expect_link(world, telegram, "press Start", queued=1)

    await telegram.fake.block(on=False)

    await telegram.expect("needs your approval")


async def test_pages_for_a_channel_without_the_bot_wait_for_a_config_that_works(world):
    await world.start(slack := world.slack, slack=slack.config(True) | {"channel": UNJOINED})
    thread = await world.thread()
    await thread.prompt("@escalate true")
    await expect_link(world, slack, "invite the bot", queued=1)

    await world.stop()
    await world.start(slack)

    await slack.expect("needs your approval")


async def test_a_locked_slack_thread_stops_no_page(world):
    await world.start(slack := world.slack)
    thread = await world.thread()
    await thread.prompt("@escalate touch first ;; @escalate touch second")
    slack.fake.locked_threads.add((await slack.expect("touch first")).record["ts"])

    await thread.answer_at_keyboard(decision="decline")

    assert (await slack.expect("touch second")).buttons == ["Approve", "Deny", "Abort"]


async def test_a_deleted_page_stops_no_later_one(world, chat):
    await world.start(chat)
    thread = await world.thread()
    await thread.prompt("@escalate touch first ;; @escalate touch second ;; @hang")
    first = await chat.expect("touch first")
    await first.delete()

    await thread.answer_at_keyboard(decision="decline")

    await (await chat.expect("touch second")).reply("deny")
    await chat.expect("answer t1", "delivered")


async def test_an_edit_that_keeps_failing_holds_up_no_page_and_is_made_in_the_end(world, chat):
    await world.start(chat)
    thread = await world.thread()
    await thread.prompt("@escalate true")
    page = await chat.expect("needs your approval")
    method = chat.edit_method
    await chat.fake.fault("500", method, times=1000)

    await thread.answer_at_keyboard(decision="accept")

    await chat.expect("ended its turn")
    assert page.buttons
    chat.fake.mend()
    await chat.fake.fault("drop", method)  # so that the last try changes nothing
    await page.expect_closed()


async def test_a_second_poller_is_named_in_status_until_it_goes(world):
    """openclaw/openclaw#56566"""
    world.configure(telegram := world.telegram)
    await world.start_bot(attached=False)

    async def displaced():
        await telegram.fake.displace_poller()
        return any("Conflict" in call.get("error", "") for call in telegram.fake.calls)

    await eventually(displaced)
    await expect_link(world, telegram, "another program is polling")
    await telegram.command("help")
    await telegram.expect("/steer")
    await expect_link(world, telegram, None)


async def test_a_restart_or_a_second_run_opens_no_second_poll(world):
    """openclaw/openclaw#56566"""
    world.configure(telegram := world.telegram)
    await world.start_bot(attached=False)
    await eventually(lambda: telegram.fake.polled)

    await world.stop()
    await eventually(lambda: not telegram.fake.polled)
    await world.start_bot(attached=False)
    second = await world.cli("run")

    assert (second.code != 0, "already running" in second.err) == (True, True)
    await telegram.command("status")
    await telegram.expect("0 threads watched")
    assert [call for call in telegram.fake.calls if "Conflict" in call.get("error", "")] == []


async def test_a_webhook_is_told_from_a_poller_and_its_removal_is_noticed(world):
    """openclaw/openclaw#20506"""
    world.configure(telegram := world.telegram)
    telegram.fake.webhook = True
    await world.start_bot(attached=False)
    await expect_link(world, telegram, "deleteWebhook")

    telegram.fake.webhook = False

    await expect_link(world, telegram, None)
    await telegram.command("status")
    await telegram.expect("0 threads watched")
