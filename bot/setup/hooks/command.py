"""The `hooks` command: its arguments, its output and its exit code."""

import asyncio
import json
import sys
from dataclasses import asdict
from pathlib import Path

from ....templates.untrusted import safe
from ....templates.words import say
from ...config.control_client import ask_daemon
from ...config.load import load_config
from .agents import Agent, agents
from .installing import Change, install, uninstall
from .status import Status, status

_VERBS = ("install", "status", "uninstall")
_ALIASES = {"claude-code": "claude", "claude_code": "claude"}


def hooks(arguments: list[str], config: str | None, as_json: bool) -> int:
    verb, *names = [word.lower() for word in arguments] or [""]
    names = [_ALIASES.get(name, name) for name in names]
    known = {agent.name: agent for agent in agents()}
    wrong = [name for name in names if name not in known] if verb in _VERBS else [verb]
    if wrong:
        print(safe(say("hooks.usage", word=wrong[0])), file=sys.stderr)
        return 2
    chosen = [a for a in known.values() if (a.name in names if names else a.found)]
    skipped = [] if names else [agent for agent in known.values() if agent not in chosen]

    results, more = _carry_out(verb, chosen, config)
    ok = all(result.ok for result in results.values()) and bool(chosen or verb == "uninstall")
    if as_json:
        data = {
            agent.name: {"ok": result.ok, "path": agent.path} | asdict(result)
            for agent, result in results.items()
        }
        reply = {"ok": ok, "agents": data, "skipped": [agent.name for agent in skipped]}
        print(json.dumps(reply | more, default=str))
    else:
        for agent, result in results.items():
            _show(say(f"hooks.{verb}", agent=agent, it=result), bool(result.error))
        for agent in skipped:
            _show(say("hooks.skipped", agent=agent, verb=verb))
        if "running" in more:
            _show(say("hooks.bot", **more))
    sys.stdout.flush()
    return int(not ok)


def _carry_out(
    verb: str, chosen: list[Agent], given: str | None
) -> tuple[dict[Agent, Change | Status], dict[str, object]]:
    if verb == "uninstall":  # a broken config must not stand in its way
        return {agent: uninstall(agent) for agent in chosen}, {}
    config = load_config(given)
    state_dir = config.state_dir
    if verb == "status":
        more = {"state_dir": state_dir, "running": _running(state_dir)}
        rules = config.policy.rules
        return {agent: asyncio.run(status(agent, state_dir, rules)) for agent in chosen}, more

    from ...daemon.wiring import make_state_dir  # slow to import, and only this verb needs it

    make_state_dir(config)
    return {agent: install(agent, state_dir) for agent in chosen}, {"state_dir": state_dir}


def _running(state_dir: Path) -> bool | None:
    try:
        return ask_daemon(state_dir, ["status"]) is not None
    except OSError:
        return None


def _show(text: str, is_error: bool = False) -> None:
    stream = sys.stderr if is_error else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(safe(text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)
