"""The hooks that an agent's settings must hold."""

import shlex
import sys
from pathlib import Path
from typing import Any

from ....supervisor.model.enums import Source

LONGEST_WAIT = 86400
_SHORT_WAIT = 5  # for a hook that never waits; it gives up on a slow bot long before this

# Given a missing file, Python would exit with 2, which both agents take as "block".
_LAUNCH = "import sys; sys.path.append(sys.argv[1]); from threadwarden_hook import main; main()"

_BOTH = {
    "SessionStart": _SHORT_WAIT,
    "UserPromptSubmit": _SHORT_WAIT,
    "PreToolUse": LONGEST_WAIT,
    "PermissionRequest": LONGEST_WAIT,
    "PostToolUse": _SHORT_WAIT,
    "Stop": LONGEST_WAIT,
    "SessionEnd": 1,
    "Interrupt": 1,
}
_CLAUDE_ONLY = ("PostToolUseFailure", "StopFailure", "Notification", "ElicitationResult")
_CLAUDE = _BOTH | dict.fromkeys(_CLAUDE_ONLY, _SHORT_WAIT) | {"Elicitation": LONGEST_WAIT}
_TIMEOUTS = {Source.CLAUDE_CODE: _CLAUDE, Source.CODEX_HOOKS: _BOTH}


def entries(source: Source, state_dir: Path) -> dict[str, list[dict[str, Any]]]:
    """Our hooks by event. Codex trusts a hook by its hash, so a change costs users a review."""
    words = [sys.executable, "-IS", "-c", _LAUNCH, str(Path(__file__).parent), str(state_dir)]
    command = shlex.join([*words, source])
    hooks = {
        event: [{"type": "command", "command": command, "timeout": timeout}]
        for event, timeout in _TIMEOUTS[source].items()
    }
    if source is Source.CLAUDE_CODE:
        # `async` keeps a version that cannot wake from waiting for this hook.
        waker = {"command": f"{command} wake", "async": True, "asyncRewake": True}
        for event in ("Stop", "StopFailure"):
            hooks[event].append({"type": "command", "timeout": LONGEST_WAIT} | waker)
    return hooks


def is_ours(command: str) -> bool:
    """Whether this is a hook of ours, from any installation and for any state folder."""
    return "from threadwarden_hook import" in command
