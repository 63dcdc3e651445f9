"""Who gets in, and what a press must name."""

import asyncio
import json
import logging
import socket

import pytest

from threadwarden.adapters.fleet.messages import Consent, LoggedEffect, Update
from threadwarden.adapters.fleet.sharing import Sharing
from threadwarden.bot.config.files import ConfigError
from threadwarden.bot.config.load import parse_config
from threadwarden.bot.frontends.loopback import digest
from threadwarden.supervisor.model.step import Event, Note

from harness.board import ANY_PORT, command, link
from harness.waiting import eventually

TUNNEL = "https://box.example.net"


async def without_codex(world, **settings):
    world.configure(**settings)
    await world.start_bot(attached=False)


async def test_only_its_own_pages_with_a_token_are_served(world, board):
    await without_codex(world, web=ANY_PORT | {"url": f"{TUNNEL}/"})
    await board.sign_in()
    press = {"verb": "renew", "thread": "t1", "key": "press-0001"}

    for path in ("stream", "press", "add", "tail", "ending", "diff", "catalog", "logout"):
        for token in (None, "Bearer wrong", f"Bearer {digest(board.token)}"):
            assert (await board.post(path, press, Authorization=token))[0] == 401
    for foreign in (
        {"Origin": "http://evil.example"},
        {"Origin": "http://127.0.0.1:3000"},  # an agent's dev server
        {"Origin": "null"},
        {"Origin": None},
        {"Host": "evil.example", "Origin": "http://evil.example"},  # DNS rebinding
        {"Host": "127.0.0.1.evil.example", "Origin": "http://127.0.0.1.evil.example"},
    ):
        assert (await board.post("press", press, **foreign))[0] == 403
    for path in ("/", "/healthz"):
        assert (await board.get(path, Host="evil.example"))[0] == 403
    for tunnelled in ({"Origin": TUNNEL}, {"Origin": TUNNEL, "Host": "box.example.net"}):
        _, reply = await board.post("press", press, **tunnelled)
        assert reply["error"]["code"] == "INVALID_LAUNCH_ID"
    assert (await command(world))["addresses"] == [board.address, TUNNEL]

    status, _, headers = await board.get("/")
    assert status == 200 and "Set-Cookie" not in headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert (await board.get("/static/..%2Froutes.py"))[0] == 404


async def test_a_login_is_brief_leaves_no_trace_and_can_be_ended(world, board, caplog):
    caplog.set_level(logging.DEBUG)
    await without_codex(world, web=ANY_PORT)
    code = await board.sign_in()
    scraper = (await command(world, "--metrics-token"))["token"]
    assert (await board.post("login", {"code": code}))[0] == 401
    late = (await link(world)).partition("=")[2]
    await world.advance(minutes=6)
    assert (await board.post("login", {"code": late}))[0] == 401
    assert (await board.post("stream", {}, Authorization=f"Bearer {scraper}"))[0] == 401

    reader, writer = await asyncio.open_connection(*board.address[7:].split(":"))
    writer.write(f"GET / HTTP/1.1\r\nAuthorization Bearer {board.token}\r\n\r\n".encode())
    assert b" 400 " in await reader.readline()
    writer.close()
    stored = b"".join(file.read_bytes() for file in world.state_dir.rglob("*") if file.is_file())
    for secret in (code, board.token, scraper):
        assert secret.encode() not in stored and secret not in caplog.text

    unused = (await link(world)).partition("=")[2]
    async with board.stream() as stream:
        assert (await world.cli("board", "--sign-out")).out.startswith("Signed out 1 browser.")
        while await stream.next():
            pass
    assert (await board.post("stream", {}))[0] == 401
    assert (await board.post("login", {"code": unused}))[0] == 401

    await board.sign_in()
    await world.stop()
    await world.start_bot(attached=False)
    board.address = (await command(world))["addresses"][0]
    assert (await board.post("stream", {}))[0] == 401
    assert (await board.get("/metrics", Authorization=f"Bearer {scraper}"))[0] == 200


async def test_no_link_from_a_chat_or_without_a_board_and_a_taken_port_stops_nothing(world):
    world.configure()
    assert "not running" in (await command(world))["error"]["message"]
    await world.start_bot(attached=False)
    assert "[web]" in (await command(world))["error"]["message"]
    await world.stop()

    with socket.create_server(("127.0.0.1", 0)) as squatter:
        await without_codex(world, web={"port": squatter.getsockname()[1]})
        assert "cannot listen" in (await command(world))["error"]["message"]
        await world.telegram.command("board")
        await world.telegram.expect("is not a command")

    async def listens():
        return (await command(world))["ok"]

    await eventually(listens)
    assert "Usage" in (await command(world, "--nonsense"))["error"]["message"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('[web]\nurl = "http://box.example.net"', "tunnel's address"),
        ('[web]\nhost = "0.0.0.0"', "unknown key"),
        ('[deadman]\nurl_env = "https://ping.example.net/abc"', "variable's name"),
    ],
)
def test_a_wrong_table_is_explained(tmp_path, text, says):
    with pytest.raises(ConfigError, match=says):
        parse_config(tmp_path / "config.toml", text)


async def test_a_press_is_bound_to_what_was_shown_and_fires_once(world, board):
    await world.start(web=ANY_PORT, allow={"answer": 1, "abort": 1})
    await board.sign_in()
    thread = await world.thread()
    await thread.prompt("@escalate touch first ;; @escalate touch second ;; @hang")
    page = await world.telegram.expect("touch first")
    _, first = await board.only_card()

    for loose in ({"page": None}, {"revision": None}, {"key": ""}, {"verb": "unwatch"}):
        assert (await board.post("press", first["Approve"] | loose))[0] == 400
    replies = await asyncio.gather(*(board.press(first["Approve"]) for _ in range(2)))
    assert sorted(reply["ok"] for reply in replies) == [False, True]
    await page.expect_closed("Approved")
    await world.telegram.expect("touch second")
    stale = await board.press(first["Approve"] | {"key": "another-key"})
    assert stale["error"]["code"] == "WRONG_STATE"
    abort = first["Abort"] | {"page": None, "turn": "an-earlier-turn"}
    assert (await board.press(abort))["error"]["code"] == "WRONG_STATE"

    _, second = await board.only_card()
    spent = await board.press(second["Deny"])
    assert spent["error"]["details"]["missing"] == ["authorization"] and spent["renewable"]
    assert (await board.press(second["Deny"] | {"renew": True}))["ok"]
    assert [path.name for path in thread.cwd.iterdir()] == ["first"]
    assert "via web" in json.dumps((await board.view(view="t1"))["log"])


async def test_without_excerpts_nothing_is_quoted_or_approved(world, board):
    await world.start(web=ANY_PORT | {"excerpts": False})
    await board.sign_in()
    await (await world.thread()).prompt("@escalate touch private-words")
    await world.telegram.expect("needs your approval")

    _, presses = await board.only_card()

    assert list(presses) == ["Deny", "Abort"]
    assert "private-words" not in json.dumps([await board.view(), await board.view(view="t1")])
    assert "excerpts = true" in (await board.post("diff", {"thread": "t1"}))[1]["message"]
    refused = await board.press(presses["Deny"] | {"text": "approve"})
    assert refused["error"]["code"] == "NOT_WARRANTED"


async def test_a_card_that_no_chat_was_sent_still_says_how_it_ended(world, board):
    await world.start(web=ANY_PORT, paging={"after": "1h"})
    await board.sign_in()
    thread = await world.thread()
    await thread.prompt("@escalate true ;; @hang")
    await thread.expect_state("attention")
    card, presses = await board.only_card()

    await board.press(presses["Deny"])
    await thread.expect_state("progressing")

    _, ending = await board.post("ending", {"thread": "t1", "page": card["id"]})
    assert ending["text"].startswith("✓ Denied by ")


async def test_a_note_is_logged_without_its_secrets_and_shown_only_with_excerpts(world, board):
    await world.start(
        web=ANY_PORT | {"excerpts": False}, excerpts=False, rule={"steer_notes": True}
    )
    await board.sign_in()
    await (await world.thread()).work("@hang")
    await world.ask("steer", "t1", "user_request", "--", "private-words ghp_" + "a1" * 18)
    await world.expect_write("private-words")
    await world.telegram.expect("ended its turn")

    (entry,) = world.daemon.bot.engine.store.journal.latest("t1", ["intervention"], 9)
    assert entry["note"] == "private-words [redacted]"
    assert "note: “private-words [redacted]”" in (await world.cli("log")).out
    assert "private-words" not in json.dumps(await board.view(view="t1"))
    await world.telegram.command("log")
    assert "private-words" not in (await world.telegram.expect("steer by")).text
    logged = LoggedEffect(kind="note", note=Note(Event.INTERVENTION, {"note": "--token abcd1234"}))
    for consents, shared in (([], ""), ([Consent.EXCERPTS], "--token [redacted]")):
        (effect,) = Sharing(consents).update(Update(at=0, effects=(logged,))).effects
        assert effect.note.facts == {"note": shared}
