"""What never ends is given up on."""

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from threadwarden.adapters.chats import MaybeSent, http, terminal


async def test_a_reply_that_is_too_large_is_an_unknown_result():
    async def reply(request):
        return web.Response(body=bytes(http.LARGEST_REPLY + int(request.query["over"])))

    async def read(over):
        with http.failures():
            async with session.get(server.make_url(f"/?over={over}")) as response:
                return await response.read()

    async with RawTestServer(reply) as server, http.session() as session:
        assert len(await read(0)) == http.LARGEST_REPLY
        with pytest.raises(MaybeSent):
            await read(1)


def test_no_part_of_a_line_that_is_too_long_becomes_a_command(tmp_path, caplog):
    (typed := tmp_path / "typed").write_text(f"status\n{' ' * terminal.LONGEST_LINE} abort all\n")
    lines = []
    with typed.open() as file:
        terminal._read_lines(file.fileno(), lines.append)
    assert lines == ["status\n"] and "over the limit" in caplog.text
