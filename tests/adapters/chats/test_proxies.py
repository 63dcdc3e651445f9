"""The stand-in serves as its own proxy: it takes a request for any host."""

import asyncio
import socket

import pytest

from threadwarden.adapters.chats.lark.chat import Lark
from threadwarden.adapters.chats.slack.chat import Slack
from threadwarden.adapters.chats.telegram.chat import Telegram

from harness.waiting import eventually
from standins import fake_lark, fake_slack
from standins.fake_telegram import OPERATOR, FakeTelegram


@pytest.mark.parametrize(
    ("variables", "reached"),
    [
        ({"http_proxy": "http://{}"}, True),
        ({"ALL_PROXY": "{}"}, True),
        ({"http_proxy": "http://{}", "no_proxy": "127.0.0.1"}, False),
        ({"all_proxy": "socks5://{}"}, False),
    ],
)
async def test_a_chat_is_called_through_the_proxy_of_the_environment(
    monkeypatch, variables, reached
):
    async with FakeTelegram() as fake:
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(f"127.0.0.1:{fake.port}"))
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            chat = Telegram(fake.token, f"http://127.0.0.1:{deaf.getsockname()[1]}", OPERATOR)
            problems = await chat.check()
            await chat.close()

    assert [problem.name for problem in problems] == ([] if reached else ["unreachable"])
    assert bool(fake.calls) is reached


@pytest.mark.parametrize("name", ["slack", "lark"])
@pytest.mark.parametrize(
    ("variables", "direct", "socket_opens"),
    [
        (("HTTPS_PROXY", "HTTP_PROXY"), "localhost,127.0.0.1", True),
        (("ALL_PROXY",), "localhost", False),
        (("HTTP_PROXY",), "localhost", False),
    ],
)
async def test_the_api_and_the_socket_each_follow_no_proxy(
    monkeypatch, name, variables, direct, socket_opens
):
    """remoteclaw/remoteclaw#2954. The API is called as localhost; the socket is at 127.0.0.1."""
    proxied = []

    async def refuse(reader, writer):
        proxied.append(await reader.readline())
        writer.close()

    fake = fake_slack.FakeSlack() if name == "slack" else fake_lark.FakeLark()
    async with fake, await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        for variable in variables:
            monkeypatch.setenv(variable, f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", direct)
        url = fake.base_url.replace("127.0.0.1", "localhost")
        if name == "slack":
            chat = Slack(fake.bot_token, fake.app_token, url, fake_slack.CHANNEL)
        else:
            chat = Lark(fake.app_id, fake.app_secret, url, fake_lark.GROUP)
        listening = asyncio.create_task(chat.listen(lambda _: None, lambda _: None))
        await eventually(lambda: fake.links_opened or proxied)
        listening.cancel()
        await asyncio.wait([listening])
        await chat.close()

    assert bool(fake.links_opened) is socket_opens
    assert not any(b"localhost" in line for line in proxied)
