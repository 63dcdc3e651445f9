"""The MCP server on stdio. It says who calls, and passes the call on to the daemon."""

import asyncio
import io
import json
import logging
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ....adapters.control_socket import DEADLINE
from ....supervisor.model.enums import ErrorCode
from ....templates.words import say
from ...config.files import ConfigError
from ...config.load import Config, load_config
from .. import socket_client
from . import tools
from .identity import Peer, mcp_caller
from .tools import TOOLS, Denied, Json

log = logging.getLogger(__name__)

LARGEST_REQUEST = 200_000
LONGEST_LINE = 16 * 2**20  # up to here, a call that is too large is refused by its id


class _Input(io.TextIOWrapper):
    """Ends at a line that is too long, which the library would read whole."""

    too_long = False

    def readline(self, size: int = -1) -> str:  # pyright: ignore[reportIncompatibleMethodOverride]
        line = super().readline(LONGEST_LINE + 1)
        self.too_long = len(line) > LONGEST_LINE
        return "" if self.too_long else line


def _described(name: str) -> types.Tool:
    tool = TOOLS[name]
    hints = types.ToolAnnotations(
        read_only_hint=not tool.writes,
        destructive_hint=name == "codex_session_interrupt",
        idempotent_hint=True,
        open_world_hint=False,
    )
    schema = tool.arguments.model_json_schema()
    return types.Tool(
        name=name, description=say(f"peers.{name}"), input_schema=schema, annotations=hints
    )


async def serve(config_file: str | None) -> None:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(name) for name in TOOLS])

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            peer = mcp_caller(context.meta or {})
            result = await call(config_file, peer, params.name, params.arguments or {})
        except Exception:
            log.exception("A tool failed")
            result = Denied(ErrorCode.STATE_UNAVAILABLE, "internal").envelope
        text = types.TextContent(type="text", text=json.dumps(result))
        return types.CallToolResult(content=[text], is_error=result.get("ok") is False)

    server = Server(
        "threadwarden",
        version=version("threadwarden"),
        instructions=say("peers.instructions"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    stdin = _Input(io.FileIO(0, closefd=False), "utf-8", "replace")
    async with stdio_server(anyio.wrap_file(stdin)) as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
    if stdin.too_long:
        raise ConfigError(say("peers.line_too_long", mib=LONGEST_LINE // 2**20))


async def call(config_file: str | None, peer: Peer, tool: str, arguments: Json) -> Json:
    """Passes a call on. It reads the config each time, since a server lasts as long as a thread."""
    request = json.dumps({"peer": asdict(peer), "tool": tool, "arguments": arguments})
    try:
        if len(request) > LARGEST_REQUEST:
            raise Denied(ErrorCode.INVALID_ARGUMENT, "too_large", most=LARGEST_REQUEST)
        config = load_config(config_file)
        patience = DEADLINE + (tools.LONGEST_WAIT_MS / 1000 if tool == "threads_wait" else 0)
        async with asyncio.timeout(patience):
            reply = await socket_client.ask(config.state_dir, ["peer", request])
        return reply or await _without_daemon(config, tool, arguments)
    except Denied as denied:
        return denied.envelope
    except ConfigError:
        return Denied(ErrorCode.STATE_UNAVAILABLE, "bad_config").envelope
    except (OSError, ValueError):
        return Denied(ErrorCode.STATE_UNAVAILABLE, "no_reply").envelope


async def _without_daemon(config: Config, tool: str, arguments: Json) -> Json:
    from ...config.secrets import Secrets
    from ...engine import agents
    from . import sessions

    asked = tools.admitted(config.file.peers, tool, arguments)
    if tool not in sessions.TOOLS:
        raise Denied(ErrorCode.STATE_UNAVAILABLE, "not_running")
    tokens = Secrets(config.path)
    catalog = agents.catalog(config, tokens)
    try:
        return await sessions.Sessions(config, tokens, catalog).call(asked)
    finally:
        await catalog.close()
