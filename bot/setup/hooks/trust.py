"""Asks a private, short-lived Codex which hooks it trusts: only it knows how it hashes them."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....adapters.agents import AgentUnavailable
from ....adapters.agents.codex.rpc import RpcError
from ....adapters.agents.codex.stdio import private_server
from ....adapters.agents.hooks.entries import is_ours


@dataclass(frozen=True)
class Listing:
    trust: dict[str, str]  # by event: trusted, untrusted, modified, managed or disabled
    complaints: list[str]


async def ask_codex(home: Path) -> Listing | None:
    """None if there is no Codex, or it gives no answer that we understand."""
    with suppress(AgentUnavailable, RpcError, LookupError, TypeError, AttributeError):
        async with private_server(["hooks/list"], cwd=home, env={"CODEX_HOME": str(home)}) as rpc:
            return _listing((await rpc.call("hooks/list", cwds=[str(home)]))["data"][0])
    return None


def _listing(entry: dict[str, Any]) -> Listing:
    trust = {}
    for hook in entry["hooks"]:
        if is_ours(hook.get("command") or ""):
            event = hook["eventName"][0].upper() + hook["eventName"][1:]
            trust[event] = hook["trustStatus"] if hook["enabled"] else "disabled"
    return Listing(trust, [*entry["warnings"], *(error["message"] for error in entry["errors"])])
