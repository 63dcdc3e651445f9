"""An answer arrives as it was typed, or is refused aloud."""

import json

import pytest
import telegram

from threadwarden.adapters.chats.lark import markup as lark_markup
from threadwarden.adapters.chats.slack import markup as slack_markup
from threadwarden.adapters.chats.telegram import markup as telegram_markup

from harness.chats import only_on
from harness.waiting import eventually
from standins.fake_slack import BOT_USER
from standins.fake_telegram import GROUP

FIRST_PART = "Remove these: " + "disk-0001 " * 388 + "end."


def entity(kind, offset, length, **more):
    return {"type": kind, "offset": offset, "length": length, **more}


@pytest.mark.parametrize(
    ("text", "entities", "typed"),
    [
        (
            "😀 see this",
            [entity("text_link", 7, 4, url="https://a.example/x")],
            "😀 see this (https://a.example/x)",
        ),
        ("a.example", [entity("text_link", 0, 9, url="http://a.example/")], "a.example"),
        (
            "edit init.py, not x",
            [entity("italic", 5, 4), entity("code", 18, 1)],
            "edit __init__.py, not `x`",
        ),
        ("keep drop", [entity("bold", 5, 2), entity("strikethrough", 5, 4)], "keep ~~**dr**op~~"),
        ("ls\npwd", [entity("pre", 0, 6, language="sh")], "```sh\nls\npwd\n```"),
        ("a\nb\nno", [entity("blockquote", 0, 3)], "> a\n> b\nno"),
        (
            "/answer t1 ls",
            [entity("code", 0, 7), entity("bold", 8, 2), entity("code", 11, 2)],
            "/answer t1 `ls`",
        ),
    ],
)
def test_what_telegram_took_out_of_the_text_is_put_back(text, entities, typed):
    message = {"message_id": 1, "date": 1, "chat": {"id": 1, "type": "private"}, "text": text}
    assert (
        telegram_markup.as_typed(telegram.Message.de_json(message | {"entities": entities}))
        == typed
    )


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        (":+1: :-1: go :wave::skin-tone-3::rocket:!", "👍 👎 go 👋🏼🚀!"),
        (":flag-de: :woman-shrugging::skin-tone-2:", "🇩🇪 🤷🏻\u200d♀️"),
        ("a:b:c 10:30:00 x[:100:] std::x::y :our-own: `a :x: b` ```\n:x:\n```", None),
        (
            "<https://a.example/q/report.pdf|report.pdf>",
            "report.pdf (https://a.example/q/report.pdf)",
        ),
        (
            "<mailto:git@a.example|git@a.example>:x <tel:5551234|555-1234>",
            "git@a.example:x 555-1234",
        ),
        ("<#C1|ops> <!here> <@U1> &amp;lt; &lt;@U1&gt;", "#ops @here @U1 &lt; <@U1>"),
    ],
)
def test_what_slack_made_of_the_text_is_undone(text, typed):
    assert slack_markup.as_typed(text) == (typed or text)


def test_slacks_blocks_say_which_names_are_emoji():
    leaves = [
        {"type": "text", "text": ":x: stays, ok"},
        {"type": "emoji", "name": "x", "unicode": "274c"},
        {"type": "text", "text": " a"},
        {"type": "emoji", "name": "b", "unicode": "1f171-fe0f"},
        {"type": "text", "text": "c "},
        {"type": "emoji", "name": "+1", "unicode": "1f44d-1f3fd", "skin_tone": 4},
    ]
    blocks = [
        {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": leaves}]}
    ]

    typed = slack_markup.as_typed(":x: stays, ok:x: a:b:c :+1::skin-tone-4:", blocks)

    assert typed == ":x: stays, ok❌ a:b:c 👍🏽"


def test_larks_rich_text_loses_nothing():
    line = [{"tag": "text", "text": "drop", "style": ["lineThrough"]}]
    line += [{"tag": "emotion", "emoji_type": "OK"}]
    line += [{"tag": "a", "text": "b.pdf", "href": "https://a.example/b.pdf"}]
    post = {"content": [line, [{"tag": "code_block", "language": "GO", "text": "x := 1\n"}]]}
    message = {"message_type": "post", "content": json.dumps(post), "chat_type": "p2p"}
    message |= {"chat_id": "oc_1", "message_id": "om_1", "create_time": "1"}
    sender = {"sender_type": "user", "sender_id": {"open_id": "ou_1"}}
    event = {"header": {"event_type": "im.message.receive_v1"}}

    _, read = lark_markup.read_event(event | {"event": {"message": message, "sender": sender}}, "")

    assert read.text == "~~drop~~[OK]b.pdf (https://a.example/b.pdf)\n```go\nx := 1\n```"


async def asked(world, chat):
    await world.start(chat, paging={"reminders": 0})
    await (await world.thread()).prompt("@ask Which disks? ;; @hang")
    return await chat.expect("Which disks?")


@only_on("telegram", "slack")
async def test_an_answer_that_the_app_cut_in_two_is_refused_or_arrives_whole(world, chat):
    """openclaw/openclaw#26237"""
    page = await asked(world, chat)

    await page.reply(FIRST_PART)
    await page.reply("But " + "not this " * 50)
    await chat.expect("the limit is 4000")
    await page.reply(FIRST_PART)
    if chat is world.telegram:
        link = entity("text_link", 10, 9, url="https://a.example/7")
        await chat.fake.say("But leave disk-0007 alone.", entities=[link])
    else:
        await chat.fake.say("But leave <https://a.example/7|disk-0007> alone.", raw=True)

    await chat.expect("answer t1", "delivered")
    await world.expect_model_saw(r"end.\\nBut leave disk-0007 (https://a.example/7) alone.")


async def test_a_long_command_whose_rest_a_group_would_hide_is_refused(world):
    world.telegram.chat_id = GROUP
    world.configure(world.telegram)
    await world.start_bot(attached=False)

    await world.telegram.command(f"answer t1 {FIRST_PART}")

    await world.telegram.expect("Send it as a reply")


@pytest.mark.parametrize("away", [0, 600])
async def test_a_reply_that_slack_gave_up_on_is_read_once_from_its_history(world, away):
    """typeclaw/typeclaw#1406"""
    page = await asked(world, slack := world.slack)
    await page.reply("a stranger's", user=slack.stranger)
    await eventually(lambda: slack.fake.all_confirmed)
    await world.all_recorded()
    await world.stop()
    slack.fake.retry_delays = ()
    await page.reply("the old ones")
    await slack.fake.say(f"<@{BOT_USER}> here")
    await eventually(lambda: slack.fake.all_confirmed)
    world.clock.skipped += away
    table = slack.config(True)
    table["operators"].append(slack.stranger)

    await world.start(slack, paging={"reminders": 0}, slack=table)

    if away:
        for _ in range(2):
            await slack.expect("lapses after 5 minutes")
    else:
        await slack.expect("answer t1", "delivered")
        await world.expect_model_saw("the old ones")
        await slack.expect("/warden away")
    await world.settle()
    await world.stop()
    reads = len(slack.fake.calls)
    await world.start_bot()
    await eventually(lambda: "conversations.history" in str(slack.fake.calls[reads:]))
