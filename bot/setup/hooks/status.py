"""Whether an agent will run our hooks, and if not, why."""

import glob
import shlex
import sys
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ....adapters.agents.hooks.entries import entries
from ....supervisor.model.policy import Rule
from ...config.files import ConfigError, read_text
from . import files, merging
from .agents import Agent
from .document import Document
from .problems import UNUSABLE, FileProblem, explain
from .trust import ask_codex


@dataclass(frozen=True)
class Status:
    state: Literal["installed", "missing", "outdated", "unreadable"]
    outdated: list[str] = field(default_factory=list)  # the reasons
    missing_events: list[str] = field(default_factory=list)
    switched_off: str | None = None  # by this setting
    off_in: list[str] = field(default_factory=list)  # the projects' files that switch them off
    trust: dict[str, str] = field(default_factory=dict)  # Codex's, by event
    not_loaded: list[str] | None = None  # what Codex said, if it lists none of ours
    error: FileProblem | None = None

    @property
    def ok(self) -> bool:
        trusted = set(self.trust.values()) <= {"trusted", "managed", "unknown"}
        runs = trusted and not (self.switched_off or self.off_in) and self.not_loaded is None
        return self.state == "installed" and runs


async def status(agent: Agent, state_dir: Path, rules: Iterable[Rule] = ()) -> Status:
    try:
        text, encoding = files.decode(files.read(agent.path) or b"")
        document = merging.parse(text)
    except UNUSABLE as error:
        return Status("unreadable", error=explain(agent.path, error))
    off = _codex_switch(agent.path.parent) if agent.is_codex else _claude_switch(document)
    if not (places := merging.ours(document)):
        return Status("missing", switched_off=off)

    wanted = entries(agent.source, state_dir)
    events = [place.event.key or "" for place in places]
    missing = [event for event in wanted if event not in events]
    reasons = []
    if merging.merged(document, wanted).text != document.text:
        reasons = [*_other_paths(places, wanted, state_dir), *(["events"] if missing else [])]
        reasons = reasons or ["entries"]
    readable = encoding in agent.encodings
    reasons += [] if readable else ["encoding"]
    found = Status("outdated" if reasons else "installed", reasons, missing, off)
    if not agent.is_codex:
        return replace(found, off_in=[f for f in _off_in(rules) if f != str(agent.path)])
    if off or not readable:
        return found
    if not (listing := await ask_codex(agent.path.parent)):
        return replace(found, trust=dict.fromkeys(events, "unknown"))
    if not listing.trust:
        return replace(found, not_loaded=listing.complaints)
    return replace(found, trust=listing.trust)


def _other_paths(
    places: list[merging.Place], wanted: merging.Entries, state_dir: Path
) -> Iterator[str]:
    expected = _common_words(hook["command"] for hooks in wanted.values() for hook in hooks)
    lacking = expected - _common_words(place.command for place in places)
    for reason, word in (("python", sys.executable), ("state_dir", str(state_dir))):
        if word in lacking:
            yield reason


def _common_words(commands: Iterable[str]) -> set[str]:
    try:
        return set.intersection(*(set(shlex.split(command)) for command in commands))
    except ValueError:  # an unclosed quote
        return set()


def _claude_switch(document: Document) -> str | None:
    return "disableAllHooks" if document.root.value.get("disableAllHooks") is True else None


def _off_in(rules: Iterable[Rule]) -> Iterator[str]:
    """Of the watched projects. A project's local settings outrank its shared ones."""
    for folder in sorted({found for rule in rules for found in glob.glob(rule.folder)}):
        for name in ("settings.local.json", "settings.json"):
            path = Path(folder, ".claude", name)
            with suppress(*UNUSABLE):
                settings = merging.parse(files.decode(files.read(path) or b"")[0]).root.value
                if "disableAllHooks" in settings:
                    if settings["disableAllHooks"] is True:
                        yield str(path)
                    break


def _codex_switch(home: Path) -> str | None:
    with suppress(ConfigError, ValueError, AttributeError):  # Codex names its config's flaws
        features = tomllib.loads(read_text(home / "config.toml")).get("features", {})
        name = "hooks" if "hooks" in features else "codex_hooks"  # the flag's older name
        if features.get(name) is False:
            return f"features.{name}"
    return None
