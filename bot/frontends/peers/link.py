"""An MCP server's way to the service: the control socket, or with no daemon, Codex itself."""

import asyncio
import json
import os
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from ....supervisor.model.enums import ErrorCode
from ...config.control_client import DEADLINE, REQUESTS, SOCKET
from ...config.files import ConfigError
from ...config.load import Config, load_config
from . import tools
from .denial import Denied, Json
from .identity import Peer

LARGEST_REQUEST = 200_000


async def call(config_file: str | None, peer: Peer, tool: str, arguments: Json) -> Json:
    """The config is read for each call, since a server lives as long as its agent's thread."""
    request = json.dumps({"peer": asdict(peer), "tool": tool, "arguments": arguments})
    try:
        if len(request) > LARGEST_REQUEST:
            raise Denied(ErrorCode.INVALID_ARGUMENT, "too_large", most=LARGEST_REQUEST)
        config = load_config(config_file)
        patience = DEADLINE + (tools.LONGEST_WAIT_MS / 1000 if tool == "threads_wait" else 0)
        async with asyncio.timeout(patience):
            reply = await _ask_daemon(config.state_dir, request)
        return reply or await _alone(config, tool, arguments)
    except Denied as denied:
        return denied.envelope
    except ConfigError:
        return Denied(ErrorCode.STATE_UNAVAILABLE, "bad_config").envelope
    except (OSError, ValueError):
        return Denied(ErrorCode.STATE_UNAVAILABLE, "no_reply").envelope


async def _ask_daemon(state_dir: Path, request: str) -> Json | None:
    """As `control_client.ask_daemon`, but a cancelled call hangs up."""
    if not os.path.exists(target := os.path.realpath(state_dir / SOCKET)):
        return None
    try:
        reader, writer = await asyncio.open_unix_connection(target)
    except ConnectionRefusedError:
        return None
    file = state_dir / REQUESTS / os.urandom(16).hex()
    with closing(writer):
        file.write_text(json.dumps(["peer", request]))
        try:
            writer.write(f"{file.name}\n".encode())
            return json.loads(await reader.read())["data"]
        finally:
            file.unlink(missing_ok=True)


async def _alone(config: Config, tool: str, arguments: Json) -> Json:
    from ...config.secrets import Secrets
    from ...daemon import wiring
    from . import sessions

    asked = tools.admitted(config.file.peers, tool, arguments)
    if tool not in sessions.TOOLS:
        raise Denied(ErrorCode.STATE_UNAVAILABLE, "not_running")
    tokens = Secrets(config.path)
    catalog = wiring.catalog(config, tokens)
    try:
        return await sessions.Sessions(config, tokens, catalog).call(asked)
    finally:
        await catalog.close()
