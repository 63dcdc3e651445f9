"""`mcp setup`, which installs a skill for Codex and says how to register the MCP server."""

import os
import sys
from pathlib import Path

from ...adapters.agents.installed import codex_home
from ...templates.words import say
from ..config.files import config_path
from ..frontends.peers.tools import LONGEST_WAIT_MS

SKILL = "supervise-threads"
# Codex passes on almost none of its environment, and these say where things are.
_PLACES = ("CODEX_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")


def skill_file() -> Path:
    return codex_home() / "skills" / SKILL / "SKILL.md"


def set_up(config: str | None) -> None:
    file, text = skill_file(), say("skill.skill", name=SKILL) + "\n"
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.exists() and file.read_bytes() != text.encode():
        file.replace(file.with_suffix(".md.old"))
    file.write_text(text, encoding="utf-8")
    path = config_path(config)
    facts = {
        "program": str(Path(sys.argv[0]).absolute()),
        "arguments": ["--config", str(path), "mcp"] if path.exists() else ["mcp"],
        "env": {name: os.environ[name] for name in _PLACES if os.environ.get(name)},
        "timeout": LONGEST_WAIT_MS // 1000 + 60,
    }
    print(say("peers.setup", skill=file, home=codex_home(), config=path, **facts))
