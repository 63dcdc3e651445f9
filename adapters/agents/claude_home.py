"""Where Claude Code keeps its settings and skills."""

import os
from pathlib import Path


def claude_home() -> Path:
    return Path(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"))
