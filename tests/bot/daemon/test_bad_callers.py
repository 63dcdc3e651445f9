"""Callers that send too much, or nothing at all."""

import asyncio
import json
import re
import subprocess
from contextlib import ExitStack, closing

import pytest

from threadwarden.adapters.listener import MOST_CONNECTIONS
from threadwarden.adapters.local_socket import listening
from threadwarden.bot.daemon.control_server import LARGEST_REQUEST, MOST_WORDS

from harness.board import ANY_PORT, board_of, link
from harness.hooked import start_bot
from harness.waiting import PATIENCE
from harness.world import PROGRAM


async def test_a_request_that_is_no_command_is_refused_with_the_limits(world):
    await start_bot(world)
    too_long = json.dumps(["status"]) + " " * LARGEST_REQUEST
    for text in (too_long, json.dumps(["t1"] * (MOST_WORDS + 1)), "[" * 50_000, "[]", "[1]", "{}"):
        (request := world.state_dir / "requests" / ("a" * 32)).write_text(text)
        reader, writer = await asyncio.open_unix_connection(
            (world.state_dir / "control.sock").resolve()
        )
        with closing(writer):
            writer.write(f"{request.name}\n".encode())
            assert "a list of at most" in json.loads(await reader.readline())["text"]
        assert not request.exists()


async def test_an_idle_crowd_gives_way_to_a_real_caller_of_the_board(world):
    await start_bot(world, web=ANY_PORT)
    port = int(re.search(r":(\d+)/", await link(world))[1])
    with ExitStack() as stack:
        crowd = [await asyncio.open_connection("127.0.0.1", port) for _ in range(MOST_CONNECTIONS)]
        for _, writer in crowd:
            stack.callback(writer.close)
        async with board_of(world) as board:
            await board.sign_in()
        assert await asyncio.wait_for(crowd[0][0].read(), PATIENCE) == b""
        assert not crowd[-1][0].at_eof()


async def test_a_crowd_does_not_push_out_a_local_caller_that_was_told_to_wait(tmp_path):
    async def echo(reader, writer):
        with closing(writer):
            while line := await reader.readline():
                writer.write(line)

    async def connect():
        reader, writer = await asyncio.open_unix_connection((tmp_path / "socket").resolve())
        stack.callback(writer.close)
        return reader, writer

    async with listening(tmp_path / "socket", echo), asyncio.timeout(PATIENCE):
        with ExitStack() as stack:
            reader, writer = await connect()
            writer.write(b"before\n")
            assert await reader.readline() == b"before\n"
            crowd = [await connect() for _ in range(MOST_CONNECTIONS + 1)]
            assert await crowd[0][0].read() == b""
            writer.write(b"after\n")
            assert await reader.readline() == b"after\n"


@pytest.mark.parametrize("words", [["mcp"], ["tokens", "set", "TELEGRAM_BOT_TOKEN"]])
async def test_an_endless_line_on_standard_input_is_refused(world, words):
    world.configure()
    env = world.env | {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
    with open("/dev/zero") as endless:
        done = subprocess.run([PROGRAM, *words], env=env, stdin=endless, capture_output=True)
    assert done.returncode == 2 and b"is over the limit" in done.stderr
