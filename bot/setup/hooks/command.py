"""The `hooks` command: what it does for each agent, its output and its exit code."""

import asyncio
import json
from dataclasses import asdict

from ....adapters.control_socket import daemon_runs
from ....templates.untrusted import safe
from ....templates.words import say
from ...config.load import load_config
from ..output import show
from .agents import Agent, agents
from .installing import Change, install, uninstall
from .status import Status, status


def hooks(verb: str, names: tuple[str, ...], config: str | None, as_json: bool) -> int:
    chosen = [agent for agent in agents() if (agent.name in names if names else agent.found)]
    skipped = [] if names else [agent for agent in agents() if agent not in chosen]

    results, more = _carry_out(verb, chosen, config)
    ok = all(result.ok for result in results.values()) and bool(chosen or verb == "uninstall")
    if as_json:
        data = {
            agent.name: {"ok": result.ok, "path": agent.path} | asdict(result)
            for agent, result in results.items()
        }
        reply = {"ok": ok, "agents": data, "skipped": [agent.name for agent in skipped]}
        show(json.dumps(reply | more, default=str))
    else:
        for agent, result in results.items():
            show(safe(say(f"hooks.{verb}", agent=agent, it=result)), bool(result.error))
        for agent in skipped:
            show(safe(say("hooks.skipped", agent=agent, verb=verb)))
        if "running" in more:
            show(safe(say("hooks.bot", **more)))
    return int(not ok)


def _carry_out(
    verb: str, chosen: list[Agent], given: str | None
) -> tuple[dict[Agent, Change | Status], dict[str, object]]:
    if verb == "uninstall":  # a broken config must not stand in its way
        return {agent: uninstall(agent) for agent in chosen}, {}
    config = load_config(given)
    state_dir = config.state_dir
    if verb == "status":
        more = {"state_dir": state_dir, "running": daemon_runs(state_dir)}
        rules = config.policy.rules
        return {agent: asyncio.run(status(agent, state_dir, rules)) for agent in chosen}, more

    from ...engine.state import make_state_dir  # slow to import, and only this verb needs it

    make_state_dir(config)
    return {agent: install(agent, state_dir) for agent in chosen}, {"state_dir": state_dir}
