"""`init`, against the stand-ins. It takes their addresses from the config that it replaces."""

import os
import signal
import stat
import sys
import tomllib
from pathlib import Path

import pytest

from threadwarden.bot.config.schema import WatchTable
from threadwarden.bot.setup.rules import project_name

from harness.shop import make_shop
from harness.waiting import eventually
from standins.fake_slack import BOT_USER, CHANNEL, OPERATOR
from standins.fake_telegram import FORUM, TOPIC


@pytest.fixture
def earlier(world):
    world.configure(world.telegram, world.slack)
    world.config_file.with_name(".env").unlink()
    return world.config_file.read_text()


def written(world):
    return tomllib.loads(world.config_file.read_text())


async def test_init_sets_up_both_chats_so_that_an_approval_can_be_answered(world, earlier, piped):
    telegram, slack = world.telegram.fake, world.slack.fake
    env_file = world.config_file.with_name(".env")
    env_file.write_text("# mine\nOTHER='a b'\nexport TELEGRAM_BOT_TOKEN=\nLAST=1")
    init = await piped("init", SLACK_APP_TOKEN=slack.app_token)

    await init.answer("Replace it?", "y")
    await init.answer("Where should pages go", "both")
    await init.expect("no OS keyring, so tokens will be written to")
    await init.answer("Paste TELEGRAM_BOT_TOKEN", "123456:mistyped")
    await init.answer("Telegram refused that token", telegram.token)
    await init.expect("/start@ops_bot")
    await telegram.say("/start")
    await init.answer("User 1001 (user 1001)", "y")
    await init.answer("Send excerpts to Telegram?", "y")
    await init.expect("socket_mode_enabled: true")
    await init.answer("Paste SLACK_BOT_TOKEN", "xoxb-mistyped")
    await init.answer("Slack refused that token", slack.bot_token)
    await init.answer("SLACK_APP_TOKEN is already in the environment", "")
    await init.expect("Waiting for a new message")
    await eventually(world.slack.listening)
    await slack.say("lunch?", user=world.slack.stranger)
    await slack.say(f"<@{BOT_USER}> hello")
    await init.answer(f'(user {OPERATOR}) wrote "hello"', "y")
    await init.answer("Send excerpts to Slack?", "")
    await init.answer("Folder to watch", "code/shop")
    await init.answer("Allow all", "")
    await init.answer("Another folder", "")

    assert await init.ended() == 0
    tokens = world.telegram.secrets() | world.slack.secrets()
    assert not [secret for secret in [*tokens.values(), "mistyped"] if secret in init.output]
    lines = ["# mine", "OTHER='a b'", "LAST=1", *(f"{k}={v}" for k, v in tokens.items())]
    assert env_file.read_text().splitlines() == lines
    assert stat.S_IMODE(env_file.stat().st_mode) == 0o600
    assert world.config_file.with_name("config.toml.bak").read_text() == earlier
    assert written(world)["slack"] == {
        "channel": CHANNEL,
        "operators": [OPERATOR],
        "excerpts": False,
        "api_url": slack.base_url.rstrip("/"),
    }

    text = world.config_file.read_text().replace('# after = "30s"', 'after = "0s"')
    world.config_file.write_text(text.replace('# at = "08:00"', "at = []"))
    await world.start_codex()
    await world.start_bot()
    await (await world.thread()).prompt("@escalate true ;; @hang")
    await world.slack.expect("needs your approval")
    await (await world.telegram.expect("needs your approval")).press("Approve")
    await world.expect_sent("answer", delivery="delivered")


async def test_old_anonymous_and_unconfirmed_messages_make_no_operator(world, earlier, screen):
    telegram = world.telegram.fake
    await telegram.say("/start", chat=555, user=555)
    init = screen("init")

    await init.answer("Replace it?", "y")
    await init.answer("Where should pages go", "")
    await init.answer("Paste TELEGRAM_BOT_TOKEN", telegram.token)
    await init.expect("Waiting for a new message")
    await telegram.say("/start", chat=666, user=666)
    await init.answer("(user 666)", "")
    await telegram.say("/start@ops_bot", chat=FORUM, topic=TOPIC, anonymous=True)
    await init.expect("Skipped a forwarded or anonymous message")
    await telegram.say("/start@ops_bot", chat=FORUM, topic=TOPIC)
    await init.answer(f'in "Forum", chat {FORUM}, topic {TOPIC}', "y")
    await init.answer("Send excerpts", "n")
    await init.answer("Folder to watch", "")

    await init.expect("exit 0.")
    table = written(world)["telegram"]
    assert (table["chat_id"], table["topic"], table["operators"]) == (FORUM, TOPIC, [1001])
    assert "User 555" not in init.output
    assert telegram.token not in init.output


async def test_enter_gives_a_private_chat_excerpts_and_a_project_that_takes_tasks(
    world, earlier, piped
):
    make_shop(world.project)
    path = os.pathsep.join([os.path.dirname(sys.executable), world.env["PATH"]])
    init = await piped("init", cwd=world.project / "tests", PATH=path)

    await init.answer("Replace it?", f"y\n\n{world.telegram.fake.token}")
    await init.expect("Waiting for a new message")
    await world.telegram.fake.say("/start")
    await init.answer("Is it you", "y\n")
    await init.answer(f"Folder to watch, or none [{world.project}]", "\n\n\n")
    await init.expect("in Codex's sandbox")

    assert await init.ended() == 0
    assert "1 passed, 1 failed" in init.output
    (rule,) = written(world)["watch"]
    assert (rule["cwd"], rule["allow"]["continue"]) == (str(world.project), 10)
    assert rule["contract"] == {"verify": ["python -m pytest -q"]}
    assert {"approve-for-thread", "instruct", "start", "promote"} < rule["allow"].keys()
    assert rule["steer_notes"] and written(world)["telegram"]["excerpts"]
    assert "threadwarden queue add shop" in init.output
    assert "Queued q1 · shop" in (await world.cli("queue", "add", "shop", "Mend the cart")).out


def test_a_project_gets_a_name_that_the_config_takes():
    folders = ("My Shop!", ".dot", "t7", "ALL", "🙂", "shop", "x" * 60)

    names = [project_name(Path("/code", folder), ["shop"]) for folder in folders]

    assert names[:-1] == ["my-shop", "dot", "project-t7", "project-all", "project", "shop-2"]
    assert [WatchTable.model_validate({"cwd": "/", "name": name}).name for name in names] == names


async def test_any_folder_name_is_written_safely_and_odd_answers_are_asked_again(world):
    folder = world.root / 'a "b" \\ ü 🙂 # {{ c }}\x7f'
    answers = ["mail", "none", f"{folder}", "maybe", "y", "everything", "Answer = 7, abort", ""]

    result = await world.cli("init", stdin="\n".join(answers) + "\n")

    assert result.code == 0
    assert result.out.count("Please answer") == 3
    assert written(world)["watch"] == [{"cwd": str(folder), "allow": {"answer": 7, "abort": 3}}]
    assert not world.config_file.with_name(".env").exists()


@pytest.mark.parametrize(
    ("answers", "message"), [("\n", "left as it is"), ("y\nnone\n", "nothing was written")]
)
async def test_declining_or_ending_the_input_writes_nothing(world, earlier, answers, message):
    result = await world.cli("init", stdin=answers)

    assert result.code == 1
    assert message in result.out + result.err
    assert [file.read_text() for file in world.config_file.parent.iterdir()] == [earlier]


async def test_ctrl_c_while_waiting_for_a_message_writes_nothing(world, earlier, piped):
    init = await piped("init")
    await init.answer("Replace it?", f"y\ntelegram\n{world.telegram.fake.token}")
    await init.expect("Waiting for a new message")

    init.process.send_signal(signal.SIGINT)

    assert await init.ended() == 130
    assert init.output.endswith("nothing was written.\n")
    assert [file.read_text() for file in world.config_file.parent.iterdir()] == [earlier]
