"""Who may command, and that each of their commands counts once."""

from contextlib import closing

import pytest

from threadwarden.bot.config.load import load_config
from threadwarden.bot.engine.state import open_store

from harness.waiting import PATIENCE, eventually
from standins.fake_slack import BOT_USER, CHANNEL, DM
from standins.fake_telegram import FORUM, GROUP, TOPIC

MENTION = f"<@{BOT_USER}>"


async def start_without_codex(world, *chats):
    world.configure(*chats)
    await world.start_bot(attached=False)


async def waiting_approval(world, chat):
    await world.start(chat)
    thread = await world.thread()
    await thread.prompt("@escalate touch pushed.txt ;; @hang")
    return thread, await chat.expect("needs your approval")


async def expect_untouched(world, thread):
    await world.settle()
    status = await thread.expect_state("attention")
    assert (status["grant"]["remaining"]["answer"], status["grant"]["remaining"]["abort"]) == (
        20,
        3,
    )


def toasts(telegram):
    calls = [call for call in telegram.fake.calls if call["method"] == "answerCallbackQuery"]
    return [call.get("params", {}).get("text") for call in calls]


# ---- Telegram ----


async def test_a_stranger_in_the_group_is_told_once_and_changes_nothing(world):
    telegram, stranger = world.telegram, world.telegram.stranger
    telegram.chat_id = GROUP
    thread, page = await waiting_approval(world, telegram)

    await page.reply("approve", user=stranger)
    await telegram.command("abort t1 explicit_abort", user=stranger)
    await telegram.command("status", user=stranger)
    await page.press("Approve", user=stranger)

    await telegram.expect("only listed operators", f"Your id is {stranger}")
    await eventually(lambda: any("Not allowed" in (toast or "") for toast in toasts(telegram)))
    await expect_untouched(world, thread)


async def test_other_telegram_chats_get_no_answer_even_for_an_operator(world):
    thread, _ = await waiting_approval(world, telegram := world.telegram)

    await telegram.command("abort t1 explicit_abort", chat=GROUP)
    await telegram.command("status", chat=telegram.stranger, user=telegram.stranger)

    await eventually(lambda: telegram.fake.all_confirmed)
    await expect_untouched(world, thread)


async def test_edited_forwarded_and_anonymous_messages_never_command(world):
    telegram = world.telegram
    telegram.chat_id = GROUP
    thread, page = await waiting_approval(world, telegram)
    earlier = await telegram.command("status")
    await telegram.expect("1 thread watched")

    await telegram.fake.edit(earlier["message_id"], "/abort t1 explicit_abort", chat=GROUP)
    for how in ("forwarded", "anonymous"):
        await page.reply("approve", **{how: True})
        await telegram.command("abort t1 explicit_abort", **{how: True})

    for kind in ("edited", "forwarded", "anonymous"):
        await telegram.expect(f"{kind} messages never command")
    await expect_untouched(world, thread)


async def test_a_reply_with_a_picture_is_told_that_only_text_is_read(world, lark):
    await world.start(*(chats := (world.telegram, world.slack, lark)))
    thread = await world.thread()
    await thread.prompt("@escalate touch pushed.txt ;; @hang")
    on_telegram, on_slack, on_lark = [await chat.expect("needs your approval") for chat in chats]
    picture = {"tag": "img", "image_key": "img_1"}

    for caption in ("approve", ""):
        await on_telegram.reply(caption, photo=True, album="1")
        await on_slack.reply(caption, file=True)
    await on_telegram.reply("", photo=True)
    await on_lark.reply({"content": [[{"tag": "text", "text": "approve"}], [picture]]}, kind="post")
    await on_lark.reply({"image_key": "img_1"}, kind="image")
    await world.slack.fake.say("a picture for the others", file=True)
    await on_slack.reply("", file=True, user=world.slack.stranger)

    for chat in 2 * chats:
        await chat.expect("only text is read")
    await expect_untouched(world, thread)


async def test_a_group_may_talk_and_command_other_bots(world):
    telegram = world.telegram
    telegram.chat_id, telegram.fake.privacy = GROUP, False
    await start_without_codex(world)

    await telegram.fake.say("status is green, I think", chat=GROUP)
    await telegram.command("status@other_bot")
    asked = await telegram.command("status@Ops_Bot")

    reply = await telegram.expect("0 threads watched")
    assert reply.record["reply_to"] == asked["message_id"]


@pytest.mark.parametrize(
    ("name", "verb"),
    [
        ("telegram", "/approve_handoff"),
        ("telegram", "/approve-handoff@ops_bot"),
        ("slack", "/approve-handoff"),
    ],
)
async def test_a_handoff_is_approved_in_either_spelling(world, name, verb):
    world.add_skill()
    await world.start(chat := getattr(world, name))
    await (await world.thread()).work()
    await chat.command("handoff t1 careful-tests")
    page = await chat.expect("has a handoff held")
    await world.settle()
    chat.take_all()

    await (chat.fake.slash if name == "slack" else chat.fake.say)(f"{verb} t1 user_request")

    await chat.expect("approve-handoff t1")
    await world.expect_write("careful-tests")
    await page.expect_closed("Handoff approved")
    await chat.expect("ended its turn")


async def test_a_forum_topic_still_routes_after_a_restart(world):
    """pwrdrvr/openclaw-codex-app-server#94"""
    telegram = world.telegram
    telegram.chat_id, telegram.topic, telegram.fake.privacy = FORUM, TOPIC, False
    _, page = await waiting_approval(world, telegram)
    await world.stop()
    await world.start_bot()

    await telegram.fake.say("lunch?", chat=FORUM)
    await telegram.fake.say("go ahead", chat=FORUM, topic=TOPIC)
    await telegram.expect("INVALID_ACTION", "/help")
    await page.reply("deny")

    await telegram.expect("answer t1", "delivered")
    assert {message["topic"] for message in telegram.fake.messages} == {TOPIC}


async def test_a_group_that_becomes_a_supergroup_is_followed_and_remembered(world):
    telegram = world.telegram
    telegram.chat_id = GROUP
    thread, _ = await waiting_approval(world, telegram)
    await world.settle()

    telegram.chat_id = (await telegram.fake.migrate())["chat"]
    await telegram.expect("Pages now come here")
    again = await telegram.expect("needs your approval")
    await telegram.command("status")
    await telegram.expect("1 thread watched")
    await eventually(lambda: telegram.fake.all_confirmed)
    await world.stop()
    await world.start_bot()

    await telegram.command("status")
    await telegram.expect("1 thread watched")
    assert again.record["chat"] == telegram.chat_id
    await thread.answer_at_keyboard(decision="decline")
    await again.expect_closed()


async def test_a_supergroup_that_a_released_state_remembers_is_heard_at_once(world):
    telegram = world.telegram
    telegram.chat_id = GROUP
    world.configure()
    supergroup = (await telegram.fake.migrate())["chat"]
    with closing(open_store(load_config(str(world.config_file))).db) as db:
        db.set(f"telegram_moved:{GROUP}", supergroup)
    await telegram.fake.age(2 * 86400)  # the notice of the move is gone
    telegram.chat_id = supergroup
    await world.start_bot(attached=False)

    await telegram.command("status")

    await telegram.expect("0 threads watched")


@pytest.mark.parametrize("fate", ["deleted", "closed"])
async def test_when_the_topic_goes_open_pages_are_shown_in_general(world, fate):
    """NousResearch/hermes-agent#95517"""
    telegram = world.telegram
    telegram.chat_id, telegram.topic = FORUM, TOPIC
    await waiting_approval(world, telegram)
    await world.settle()
    await telegram.fake.set_topic(fate)

    await (await world.thread("second")).prompt("@escalate touch second ;; @hang")

    moved = [await telegram.expect(words) for words in ("touch second", "pushed.txt", "come here")]
    assert [(m.record["topic"], m.record["silent"]) for m in moved] == [
        (None, False),
        (None, True),
        (None, True),
    ]
    await world.settle()
    await world.stop()
    await world.start_bot()
    await telegram.command("status", topic=None)
    await telegram.expect("2 threads watched")
    if fate == "closed":
        await telegram.fake.set_topic("open")
        for words in ("touch second", "pushed.txt"):
            assert (await telegram.expect(words)).record["topic"] == TOPIC


async def test_a_command_typed_just_before_a_migration_is_not_lost(world):
    telegram = world.telegram
    telegram.chat_id, telegram.fake.webhook = GROUP, True  # no update gets through for now
    await world.start()
    thread = await world.thread()
    await telegram.command("status")
    await telegram.fake.migrate()
    await thread.prompt("@escalate true")
    await telegram.expect("needs your approval")
    await telegram.expect("Pages now come here")

    telegram.fake.webhook = False

    await telegram.expect("1 thread watched")


async def test_commands_arrive_after_a_quiet_week_has_reset_the_update_ids(world):
    await start_without_codex(world, telegram := world.telegram)
    await telegram.command("status")
    await telegram.expect("0 threads watched")
    await eventually(lambda: telegram.fake.all_confirmed)

    await telegram.fake.age(8 * 86400)
    await telegram.command("status")

    await telegram.expect("0 threads watched")


async def test_a_write_typed_over_five_minutes_ago_is_refused_but_a_report_is_given(world, chat):
    await world.start(chat, paging={"stall": "1h"})
    await (await world.thread()).work()
    await world.stop()
    chat.fake.retry_delays = (0.2,) * 200  # Telegram keeps them anyway
    for line in ("/abort t1 explicit_abort", "/status"):
        await chat.fake.say(f"{MENTION} {line}" if chat is world.slack else line)
    world.clock.skipped += 310

    await world.start_bot()

    await chat.expect("NOT_WARRANTED", "lapses after 5 minutes")
    await chat.expect("1 thread watched")
    await chat.command("abort t1 explicit_abort")
    await chat.expect("abort t1", "delivered")


async def test_three_quick_commands_to_a_busy_agent_are_each_answered(world, chat):
    """chenhg5/cc-connect#565"""
    await world.start(chat, allow={"steer": 1})
    await (await world.thread()).work()

    for line in ("steer t1 stale_progress", "steer t1 user_request", "steer t1 because"):
        await chat.command(line)

    await chat.expect("steer t1 (stale_progress)", "delivered")
    refusals = [await chat.expect(words) for words in ("is spent", "not a reason code")]
    assert refusals[0].record["at"] <= refusals[1].record["at"]
    await world.expect_write("stale_progress")
    await chat.expect("ended its turn")


# ---- Slack ----


async def test_slack_strangers_and_other_channels_are_told_in_private(world):
    thread, page = await waiting_approval(world, slack := world.slack)
    slack.fake.ack_timeout = PATIENCE

    await slack.command("abort t1 explicit_abort", user=slack.stranger)
    await page.press("Approve", user=slack.stranger)
    await slack.command("abort t1 explicit_abort", channel=DM)
    await slack.fake.say("abort t1 explicit_abort", channel=DM)
    await page.reply("approve", user=slack.stranger)

    for words in ("listed operators", "listed operators", "its configured channel"):
        assert (await slack.expect(words)).record["ephemeral"]
    await slack.expect("listed operators")  # a reply in a thread can be answered only there
    await eventually(lambda: slack.fake.all_confirmed)
    await expect_untouched(world, thread)
    assert page.buttons == ["Approve", "Deny", "Abort"]


async def test_an_edited_slack_message_and_talk_among_people_never_command(world):
    thread, _ = await waiting_approval(world, slack := world.slack)

    talk = await slack.fake.say("abort t1 explicit_abort")
    await slack.fake.say("abort t1 explicit_abort", thread_ts=talk["ts"])
    await slack.fake.edit(talk["ts"], f"{MENTION} abort t1 explicit_abort")

    await slack.expect("edited messages never command")
    await expect_untouched(world, thread)


async def test_slacks_short_slash_commands(world):
    await world.start(slack := world.slack)
    await (await world.thread()).work("@hang")

    await slack.fake.slash("/warden")
    await slack.expect("/warden steer")
    await slack.fake.slash("/steer t1 stale_progress")
    await slack.expect("steer t1", "delivered")
    await world.expect_write("stale_progress")
    await slack.expect("ended its turn")
    await slack.fake.slash("/abort t9 explicit_abort")
    await slack.expect('No watched thread is called "t9"')


async def test_a_mention_counts_once_though_it_arrives_twice_and_is_redelivered(world):
    """slackapi/bolt-python#1484"""
    await start_without_codex(world, slack := world.slack)
    slack.fake.ack_timeout = 0.3
    await slack.fake.lose_acks(2)

    await slack.fake.say(f"{MENTION} mute 1h")

    await slack.expect("Every thread is muted")
    await eventually(lambda: slack.fake.all_confirmed)
    assert any(envelope["retry_attempt"] for envelope in slack.fake.envelopes)
    assert str(await world.ask("log")).count("'muted'") == 1


async def test_an_event_whose_only_delivery_is_a_retry_counts(world):
    """slackapi/bolt-python#1484"""
    slack = world.slack
    slack.fake.retry_delays = (0.2,) * 200
    await slack.fake.say(f"{MENTION} status")
    await eventually(lambda: slack.fake.envelopes)

    await start_without_codex(world, slack)

    await slack.expect("0 threads watched")


async def test_a_refresh_leaves_one_working_connection(world):
    await start_without_codex(world, slack := world.slack)

    for _ in range(2):
        before = slack.fake.links_opened
        await slack.fake.refresh()
        await eventually(lambda before=before: slack.fake.links_opened > before)
        await eventually(lambda: slack.fake.state()["connections"] == 1)
        await slack.command("status")
        await slack.expect("0 threads watched")

    await world.stop()
    await eventually(lambda: slack.fake.state()["connections"] == 0)


async def test_another_installations_page_is_unknown_here(world, chat):
    """slackapi/bolt-python#1316"""
    _, theirs = await waiting_approval(world, chat)
    await world.stop()
    world.state_dir = world.root / "other"
    await world.start(chat)
    await chat.expect("t1 ·", "needs your approval")

    await theirs.press("Approve")
    await theirs.reply("approve")
    await theirs.reply("/answer t1 approve")

    for _ in range(3):
        await chat.expect("That page is unknown here")
    assert not (world.project / "pushed.txt").exists()


async def test_slacks_escapes_and_links_are_undone_in_an_answer(world):
    await world.start(slack := world.slack)
    thread = await world.thread()
    await thread.prompt("@ask Where? ;; @hang")
    page = await slack.expect("Where?")

    await slack.fake.say(
        "Vec&lt;T&gt; at <http://a.example|a.example> or <https://b.example/?x&amp;copy=1> \ud83d",
        CHANNEL,
        thread_ts=page.record["ts"],
        raw=True,
    )

    await slack.expect("answer t1", "delivered")
    await world.expect_model_saw(r"Vec<T> at a.example or https://b.example/?x&copy=1 \ufffd")
