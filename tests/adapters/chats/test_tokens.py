"""A wrong token is reported at the start, and no token is ever shown."""

import re

import pytest

from harness.waiting import eventually

WRONG = "-".join(["not", "the", "right", "one"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TELEGRAM_BOT_TOKEN", f"42:{WRONG}"),
        ("SLACK_BOT_TOKEN", f"xoxb-{WRONG}"),
        ("SLACK_APP_TOKEN", f"xapp-{WRONG}"),
        ("LARK_APP_SECRET", WRONG),
    ],
)
async def test_a_wrong_token_stops_the_start_and_is_named_but_not_shown(
    world, monkeypatch, name, value
):
    world.configure(await world.chat(name.partition("_")[0].lower()))
    monkeypatch.setenv(name, value)

    result = await world.cli("run")

    assert result.code != 0
    assert re.search(f"refused (LARK_APP_ID or )?{name}", result.err)
    stored = b"".join(path.read_bytes() for path in world.state_dir.iterdir() if path.is_file())
    assert WRONG not in result.out + result.err + stored.decode(errors="replace")
    assert "Traceback" not in result.err


async def test_a_token_revoked_later_is_reported_and_in_no_log_or_page(world):
    await world.start(world.telegram, world.slack, process=True)
    telegram, slack = world.telegram.fake, world.slack.fake
    tokens = telegram.token, slack.bot_token, slack.app_token
    thread = await world.thread()
    telegram.token = slack.bot_token = WRONG

    await thread.run(f"@say I found {' and '.join(tokens)} lying about.")

    for name in ("TELEGRAM_BOT_TOKEN", "SLACK_BOT_TOKEN"):
        await eventually(lambda name=name: f"refused {name}" in world.log(), world.log)
    status = await world.ask("status")
    assert all("refused" in channel["problem"] for channel in status["channels"])
    telegram.token, slack.bot_token, _ = tokens
    pages = [await chat.expect("I found [redacted] and [redacted] and") for chat in world.chats]
    assert [token for token in tokens if token in f"{world.log()} {status} {pages}"] == []
