"""One bot for several people: each gets their own pages, and commands only their own threads."""

import pytest

from threadwarden.bot.config.files import ConfigError
from threadwarden.bot.config.load import load_config

from harness.chats import only_on
from harness.world import EVERYTHING
from standins import fake_lark, fake_slack, fake_telegram

SECOND = {
    "telegram": (2002, {"chat_id": 2002}, "chat"),
    "slack": ("U0SECOND", {"channel": fake_slack.OTHER_CHANNEL}, "channel"),
    "lark": ("ou_operator2", {"chat_id": fake_lark.DM}, "chat_id"),
}


class Second:
    """Another person, with a chat of their own in the same service."""

    def __init__(self, chat):
        self.chat, (self.user, place, self._field) = chat, SECOND[chat.name]
        self.keys = {chat.name: place | {"operators": [self.user], "excerpts": True}}
        (self._place,) = place.values()
        if chat.name == "telegram":
            chat.fake.chats[2002] = {"id": 2002, "type": "private", "first_name": "Second"}

    def got(self, message):
        return message.record[self._field] == self._place

    async def command(self, line):
        where = "channel" if self.chat.name == "slack" else "chat"
        await self.chat.command(line, user=self.user, **{where: self._place})


def rules(world, **web):
    (world.root / "web").mkdir(exist_ok=True)
    folders = {world.project: {}, world.root / "web": web}
    return [{"cwd": cwd, "allow": EVERYTHING} | more for cwd, more in folders.items()]


async def asking(world, name, cwd=None):
    thread = await world.thread(name, cwd)
    await thread.prompt("@escalate true ;; @hang")
    return thread


async def test_two_people_with_a_project_each_get_and_command_only_their_own(world, chat):
    second = Second(chat)
    await world.start(chat, watch=rules(world, **second.keys))
    await asking(world, "first-task")
    firsts = await chat.expect("first-task needs")
    await chat.command("mute")
    await chat.expect("is muted")
    await asking(world, "second-task", world.root / "web")
    seconds = await chat.expect("second-task needs")
    assert (second.got(firsts), second.got(seconds)) == (False, True)
    if chat.name != "telegram":
        assert seconds.mentions == [second.user]

    await chat.command("approve t2")
    await chat.expect("t2 is someone else's")
    await second.command("stop t1")
    await chat.expect("t1 is someone else's")
    for verb in ("status", "summary", "log"):
        await second.command(verb)
        reply = await chat.expect()
        assert second.got(reply) and "t1" not in reply.text and "muted" not in reply.text
    await second.command("sessions")
    await chat.expect("only the operators of the main chat")
    await world.ask("summary", "--send")
    for name, other in (("first-task", "t2"), ("second-task", "t1")):
        text = (await chat.expect("Summary", name)).text
        assert other not in text and ("muted" in text) == (other == "t2")

    await seconds.press("Approve", user=second.user)
    await seconds.expect_closed("Approved")
    await second.command("stop all")
    await chat.expect("abort t2", "delivered")
    assert firsts.buttons == ["Approve", "Deny", "Abort"]


@only_on("slack")
async def test_in_a_shared_channel_a_page_calls_and_obeys_only_its_owner(world, chat):
    await world.start(chat, watch=rules(world, slack={"operators": ["U0SECOND"]}))
    await asking(world, "second-task", world.root / "web")
    page = await chat.expect("second-task needs")
    assert page.mentions == ["U0SECOND"]

    await page.press("Approve")
    await chat.expect("t1 is someone else's")
    await page.press("Approve", user="U0SECOND")

    await page.expect_closed("Approved")


async def test_a_project_can_have_a_topic_of_its_own(world):
    chat, topic = world.telegram, fake_telegram.TOPIC
    chat.chat_id = fake_telegram.FORUM
    await world.start(watch=rules(world, telegram={"topic": topic}))
    await asking(world, "first-task")
    await asking(world, "second-task", world.root / "web")
    firsts, seconds = await chat.expect("first-task needs"), await chat.expect("second-task needs")
    assert (firsts.record["topic"], seconds.record["topic"]) == (None, topic)

    await chat.command("status", topic=topic)
    assert "t1" not in (await chat.expect("second-task")).text
    await chat.fake.set_topic("closed")
    await seconds.press("Approve")

    await seconds.expect_closed("Approved")


@only_on("telegram", "slack")
async def test_an_unanswered_page_goes_to_the_next_person_once(world, chat):
    second = Second(chat)
    watch = rules(world, escalate=[{"after": "30m"} | second.keys])
    await world.start(chat, watch=watch, paging={"reminders": 0})
    await asking(world, "ship", world.root / "web")
    first = await chat.expect("ship needs")
    await second.command("approve t1")
    await chat.expect("someone else's")
    await world.advance(minutes=29)
    await world.expect_silence()

    await world.advance(minutes=2)
    passed_on = await chat.expect("ship needs", "passed on to the next person")
    await world.stop()
    await world.start_bot()
    await world.advance(hours=2)
    await passed_on.press("Approve", user=second.user)

    assert second.got(passed_on)
    await first.expect_closed("Approved by")
    await passed_on.expect_closed("Approved by")


async def test_a_stand_in_cannot_mute_the_owner_and_loses_the_thread_with_its_page(world):
    second = Second(chat := world.telegram)
    await world.start(watch=rules(world, escalate=[{"after": "30m"} | second.keys]))
    await (await world.thread("ship", world.root / "web")).run("@http 400")
    first = await chat.expect("ship failed")
    await world.advance(minutes=31)
    await chat.expect("passed on")
    await second.command("mute t1 8h")
    await chat.expect("You only stand in")

    await first.press("Dismiss")
    await first.expect_closed("Dismissed")

    await second.command("continue t1")
    await chat.expect("someone else's")


async def test_an_open_page_follows_its_rule_to_another_person(world):
    second = Second(chat := world.telegram)
    await world.start(watch=rules(world))
    await asking(world, "ship", world.root / "web")
    first = await chat.expect("ship needs")

    world.configure(watch=rules(world, **second.keys))
    assert (await world.ask("reload"))["ok"]

    moved = await chat.expect("ship needs")
    await first.press("Approve")
    await chat.expect("someone else's")
    await moved.press("Deny", user=second.user)
    await first.expect_closed("Denied")


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ("slack = { channel = 'C0WEB' }", r"watch\[1\].slack: needs a \[slack\] section"),
        ("telegram = { chat = 2 }", "did you mean `chat_id`"),
        ("telegram = { api_url = 'https://x' }", "unknown key `api_url`"),
        ("telegram = { operators = [-5] }", r"telegram.operators\[1\]: -5 is not one person"),
        ("telegram = { excerpts = false }", "holds for the whole chat"),
        ("escalate = { after = '1h' }", r"escalate\[1\]: names nobody"),
    ],
)
def test_a_wrong_recipient_is_named_with_its_fix(tmp_path, keys, error):
    with pytest.raises(ConfigError, match=error):
        with_rule(tmp_path, keys)


def test_another_chat_inherits_the_operators_but_neither_excerpts_nor_topic(tmp_path):
    config = with_rule(tmp_path, "telegram = { Chat-ID = -9 }")

    table = config.chats["telegram:-9"]
    assert (list(table.operators), table.excerpts, table.topic) == ([1], False, None)


def with_rule(tmp_path, keys):
    main = "[telegram]\nchat_id = -1\ntopic = 3\noperators = [1]\nexcerpts = true\n"
    (file := tmp_path / "config.toml").write_text(f"{main}[[watch]]\ncwd = '/x'\n{keys}\n")
    return load_config(str(file))
