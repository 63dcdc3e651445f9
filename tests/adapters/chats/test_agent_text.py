"""Whatever an agent or a thread's title says arrives as text, and pings nobody."""

import html
import json
import re

from standins import fake_lark, fake_slack

MARKUP = "<!channel> <@U0OPERATOR> @here @boss /mute <b>x</i> Vec<T> &amp; *a* `b` <http://a|b>"
MARKUP += " <at id=all></at> <AT user_id='all'>x</at> <a href='http://a'>b</a> [a](http://b)"
SCRIPTS = "日本語 עברית می\u200cخواهم 👩\u200d💻"


def live_in_telegram(message):
    """Mentions and commands that Telegram would act on: those outside code."""
    outside = re.sub(r"<(pre|code)>.*?</\1>", " ", message.record["source"], flags=re.S)
    return re.findall(r"@\w+|(?<![\w/])/\w+", html.unescape(re.sub(r"</?b>", "", outside)))


async def expect_harmless(world, *phrases, rings=True):
    in_telegram, in_slack, in_lark = pages = [await chat.expect(*phrases) for chat in world.chats]
    assert live_in_telegram(in_telegram) == []
    assert in_slack.mentions == [fake_slack.OPERATOR] * rings
    assert in_lark.mentions == [fake_lark.OPERATOR] * rings
    assert not re.search("[\x00-\x08\x0b-\x1f\u202e]", "".join(page.text for page in pages))
    return pages


def asking(question):
    """A script for any text: the scripted model stops reading at `<` and at a line's end."""
    options = [
        {"label": label, "description": "d"}
        for label in ("<!here> & @boss <at id=all>", "👍" * 200)
    ]
    questions = [{"id": "q", "header": "h", "question": question, "options": options}]
    arguments = json.dumps({"questions": questions}).replace("<", r"\u003c")
    return f"@tool request_user_input {arguments} ;; @hang"


async def test_markup_control_codes_and_any_script_arrive_as_text(world, lark):
    await world.start(world.telegram, world.slack, lark)
    thread = await world.thread()

    await thread.prompt(asking(f"{MARKUP}\n{SCRIPTS}\n\x1b[2J\x00\u202egnp.exe"))

    page, *_ = await expect_harmless(world, MARKUP, SCRIPTS, r"\x1b[2J\x00\u202egnp.exe")
    await page.press(page.buttons[1])
    await world.expect_sent("answer", delivery="delivered")
    await world.expect_model_saw(json.dumps("👍" * 200).strip('"'))


async def test_a_title_is_text_in_pages_reminders_and_status(world, lark):
    await world.start(world.telegram, world.slack, lark)
    title = "<!channel> @here /mute <b>&amp; 😀<at a>"
    thread = await world.thread(title)

    await thread.prompt("@escalate true")
    await expect_harmless(world, title, "needs your approval")
    await world.advance(minutes=16)
    await expect_harmless(world, title, "Reminder")
    for chat in world.chats:
        await chat.command("status")
    await expect_harmless(world, title, "1 thread watched", rings=False)


async def test_a_hundred_kilobytes_of_anything_are_cut_to_fit(world, lark):
    await world.start(world.telegram, world.slack, lark)

    for number, filler in enumerate(["&<", "😀", "\x1b\n", "@a /b ", '"\\'], 1):
        thread = await world.thread(f"{filler.strip()}.".join("a" * 500), watched=False)
        await thread.prompt(asking("Start " + filler * (100_000 // len(filler.encode()))))

        for page in await expect_harmless(
            world, f"t{number} ·", "Start ", "…", "Reply to this page"
        ):
            assert page.buttons[-1] == "Abort"
    assert [c for chat in world.chats for c in chat.fake.calls if "error" in c] == []


async def test_a_long_final_message_keeps_both_ends(world, lark):
    await world.start(world.telegram, world.slack, lark)
    thread = await world.thread()

    await thread.run(f"@say Beginning. {'語&' * 25_000} That was all, @here.")

    for page in await expect_harmless(world, "ended its turn", "That was all, @here."):
        assert page.has("Beginning")
