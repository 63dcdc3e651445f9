"""Checks whether an agent will run our hooks, and if not, why."""

import glob
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ....adapters.agents import AgentUnavailable
from ....adapters.agents.codex.rpc import RpcError
from ....adapters.agents.codex.stdio import private_server
from ....adapters.agents.hooks.entries import entries, is_ours
from ....supervisor.model.policy import Rule
from ...config.files import ConfigError, parse_toml, read_text
from .agents import Agent
from .installing import merged
from .settings import ERRORS, FileProblem, Settings, explain

_CLAUDE_SWITCH = "disableAllHooks"

Reason = Literal["python", "state_dir", "events", "entries", "encoding"]


@dataclass(frozen=True)
class Status:
    state: Literal["installed", "missing", "outdated", "unreadable"]
    outdated: list[Reason] = field(default_factory=list)
    missing_events: list[str] = field(default_factory=list)
    switched_off: str | None = None  # the setting that switches all hooks off
    off_in: list[str] = field(default_factory=list)  # the projects' files that switch them off
    trust: dict[str, str] = field(default_factory=dict)  # Codex's word for each event's hook
    not_loaded: list[str] | None = None  # what Codex said, if it lists none of ours
    error: FileProblem | None = None

    @property
    def ok(self) -> bool:
        trusted = set(self.trust.values()) <= {"trusted", "managed", "unknown"}
        runs = trusted and not (self.switched_off or self.off_in) and self.not_loaded is None
        return self.state == "installed" and runs


async def status(agent: Agent, state_dir: Path, rules: Iterable[Rule] = ()) -> Status:
    try:
        settings = Settings(agent.path)
    except ERRORS as error:
        return Status("unreadable", error=explain(agent.path, error))
    off = _codex_switch(agent.path.parent) if agent.is_codex else _claude_switch(settings)
    if not settings.ours:
        return Status("missing", switched_off=off)

    wanted = entries(agent.source, state_dir)
    events = [hook.event.key or "" for hook in settings.ours]
    missing = [event for event in wanted if event not in events]
    reasons: list[Reason] = []
    if merged(settings.document, wanted).text != settings.document.text:
        reasons += _other_paths(settings, state_dir)
        if missing:
            reasons.append("events")
        reasons = reasons or ["entries"]
    if settings.encoding not in agent.encodings:
        reasons.append("encoding")
    found = Status("outdated" if reasons else "installed", reasons, missing, off)
    if not agent.is_codex:
        return replace(found, off_in=[f for f in _off_in(rules) if f != str(agent.path)])
    if off or "encoding" in reasons:
        return found
    with suppress(AgentUnavailable, RpcError, LookupError, TypeError, AttributeError):
        trust, complaints = await _ask_codex(agent.path.parent)
        return replace(found, trust=trust, not_loaded=None if trust else complaints)
    return replace(found, trust=dict.fromkeys(events, "unknown"))


async def _ask_codex(home: Path) -> tuple[dict[str, str], list[str]]:
    """Returns Codex's trust by event, and its complaints. Only it knows how it hashes a hook."""
    async with private_server(["hooks/list"], cwd=home, env={"CODEX_HOME": str(home)}) as rpc:
        listing = (await rpc.call("hooks/list", cwds=[str(home)]))["data"][0]
    trust = {}
    for hook in listing["hooks"]:
        if is_ours(hook.get("command") or ""):
            event = hook["eventName"][0].upper() + hook["eventName"][1:]
            trust[event] = hook["trustStatus"] if hook["enabled"] else "disabled"
    return trust, [*listing["warnings"], *(error["message"] for error in listing["errors"])]


def _other_paths(settings: Settings, state_dir: Path) -> list[Reason]:
    """Which of our paths some installed command lacks."""
    paths: dict[Reason, str] = {"python": sys.executable, "state_dir": str(state_dir)}
    try:
        commands = [shlex.split(hook.command) for hook in settings.ours]
    except ValueError:  # an unclosed quote
        return list(paths)
    return [name for name, path in paths.items() if not all(path in words for words in commands)]


def _claude_switch(settings: Settings) -> str | None:
    return _CLAUDE_SWITCH if settings.document.root.value.get(_CLAUDE_SWITCH) is True else None


def _off_in(rules: Iterable[Rule]) -> Iterator[str]:
    """The watched projects' files that switch hooks off. Local settings outrank shared ones."""
    for folder in sorted({found for rule in rules for found in glob.glob(rule.folder)}):
        for name in ("settings.local.json", "settings.json"):
            with suppress(*ERRORS):
                settings = Settings(Path(folder, ".claude", name))
                if _claude_switch(settings):
                    yield str(settings.path)
                if settings.document.root.get(_CLAUDE_SWITCH):
                    break


def _codex_switch(home: Path) -> str | None:
    with suppress(ConfigError, ValueError, AttributeError):  # Codex names its config's flaws
        features = parse_toml(read_text(home / "config.toml")).get("features", {})
        name = "hooks" if "hooks" in features else "codex_hooks"  # the flag's older name
        if features.get(name) is False:
            return f"features.{name}"
    return None
