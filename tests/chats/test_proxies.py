"""The stand-in serves as its own proxy: it takes a request for any host."""

import socket

import pytest

from threadwarden.adapters.chats.telegram import Telegram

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
