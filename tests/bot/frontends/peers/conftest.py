import pytest

from threadwarden.bot.frontends.peers import mcp_server
from threadwarden.bot.frontends.peers.identity import Peer

SUPERVISOR = Peer("mcp", thread="the-supervisor")


@pytest.fixture
def tool(world):
    """Calls a tool as the MCP server does, without the seconds that it takes to start one."""

    async def call(name, peer=SUPERVISOR, **arguments):
        return await mcp_server.call(str(world.config_file), peer, name, arguments)

    return call
