"""The MCP server on stdio. It only says who calls and passes the call on."""

import json
import logging
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ....supervisor.model.enums import ErrorCode
from ....templates.words import say
from . import link
from .denial import Denied
from .identity import mcp_caller
from .tools import TOOLS

log = logging.getLogger(__name__)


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
            result = await link.call(config_file, peer, params.name, params.arguments or {})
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
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
