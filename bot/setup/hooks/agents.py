"""The agents that take hooks, and where each keeps them."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from ....adapters.agents.installed import claude_home, codex_home
from ....supervisor.model.enums import Source


@dataclass(frozen=True)
class Agent:
    name: str  # its program's name, which our commands take too
    title: str
    source: Source
    path: Path
    encodings: tuple[str, ...]  # those in which it can read its settings

    @property
    def is_codex(self) -> bool:
        return self.source is Source.CODEX_HOOKS

    @property
    def found(self) -> bool:
        return bool(shutil.which(self.name)) or os.path.isdir(self.path.parent)


def agents() -> list[Agent]:
    settings, hooks = claude_home() / "settings.json", codex_home() / "hooks.json"
    with_marks = ("utf-8", "utf-8 marked", "utf-16-le marked")
    return [
        Agent("claude", "Claude Code", Source.CLAUDE_CODE, settings.absolute(), with_marks),
        Agent("codex", "Codex", Source.CODEX_HOOKS, hooks.absolute(), ("utf-8",)),
    ]
