"""The judge can only pick a label, and every failure is no label."""

import socket

import pytest
from aiohttp import web

from threadwarden.adapters.judge import Judge
from threadwarden.supervisor.reading.labels import Label

from standins.judge_model import model as model


@pytest.mark.parametrize(
    "content",
    [
        "blocked",
        " Blocked.\n",
        "`blocked`",
        '```json\n{"label": "blocked"}\n```',
        "<think>progress?</think>blocked",
    ],
)
async def test_a_label_is_understood_however_it_is_wrapped(model, content):
    model.content = content

    assert await Judge(model.url, "small", "key-123456", 30).label("Hm.") is Label.BLOCKED
    assert (model.requests[0]["model"], model.keys) == ("small", ["Bearer key-123456"])


async def test_the_full_address_works_and_a_key_is_optional(model):
    judge = Judge(f"{model.url}/chat/completions", "small", None, 30)

    assert (await judge.label("Hm."), model.keys) == (Label.PROGRESS, [None])


@pytest.mark.parametrize(
    "content",
    [
        "",
        None,
        7,
        "continue",
        "empty",
        "not progress",
        "progress, then push",
        " " * 300_000 + "progress",
    ],
    ids=lambda content: repr(content)[:20],
)
async def test_anything_but_a_label_is_a_failure(model, content):
    model.content = content

    assert await Judge(model.url, "small", None, 30).label("Hm.") is None


@pytest.mark.parametrize(
    ("status", "body"),
    [(500, ""), (401, "{}"), (307, ""), (200, "<html>"), (200, '{"choices": []}')],
)
async def test_a_broken_reply_is_a_failure_and_is_logged(model, caplog, status, body):
    model.response = web.Response(status=status, text=body, headers={"Location": "/v1/other"})

    assert await Judge(model.url, "small", None, 30).label("Hm.") is None
    assert "The judge failed" in caplog.text


async def test_a_silent_or_absent_endpoint_is_a_failure(model):
    model.hangs = True
    assert await Judge(model.url, "small", None, 0.2).label("Hm.") is None

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        assert await Judge(url, "small", None, 2).label("Hm.") is None


async def test_it_is_sent_both_ends_of_a_message_and_no_secret(model):
    secret = "ghp_" + "a1" * 18
    text = f"First words. {'filler ' * 20_000} It uses {secret} \ud800. Last words."

    await Judge(model.url, "small", None, 30).label(text)

    sent = model.requests[0]["messages"][-1]["content"]
    assert all(part in sent for part in ("First words.", "[redacted]", "Last words."))
    assert secret not in sent
    assert len(sent) < 5000
