"""The hooks that an agent's settings must hold."""

import shlex
import sys
from pathlib import Path
from typing import Any

from ....supervisor.model.enums import Source

LONGEST_WAIT = 86400
_PROMPT = 5  # for a hook that never waits; it gives up on a slow bot long before this

# Given a missing file, Python would exit with 2, which both agents take as "block".
_LAUNCH = "import sys; sys.path.append(sys.argv[1]); from threadwarden_hook import main; main()"

_BOTH = {
    "SessionStart": _PROMPT,
    "UserPromptSubmit": _PROMPT,
    "PreToolUse": LONGEST_WAIT,
    "PermissionRequest": LONGEST_WAIT,
    "PostToolUse": _PROMPT,
    "Stop": LONGEST_WAIT,
    "SessionEnd": 1,
    "Interrupt": 1,
}
_CLAUDE_ONLY = ("PostToolUseFailure", "StopFailure", "Notification", "ElicitationResult")
_TIMEOUTS = {
    Source.CLAUDE_CODE: _BOTH
    | dict.fromkeys(_CLAUDE_ONLY, _PROMPT)
    | {"Elicitation": LONGEST_WAIT},
    Source.CODEX_HOOKS: _BOTH,
}
# The agents' other events. None waits for a person, or ends a turn.
IGNORED = {
    *("PreCompact", "PostCompact", "PreModelRequest", "PostModelRequest", "MessageDisplay"),
    *("PreModelSwitch", "PostModelSwitch", "Setup", "ConfigChange", "InstructionsLoaded"),
    *("CwdChanged", "FileChanged", "DirectoryAdded", "WorktreeCreate", "WorktreeRemove"),
    # A helper's tool calls and requests fire our hooks, and its parent ends the turn.
    *("SubagentStart", "SubagentStop", "TeammateIdle", "TaskCreated", "TaskCompleted"),
    # One of our hooks comes just before or after each of these.
    *("PostToolBatch", "PermissionDenied", "UserPromptExpansion", "PreSkillShellCommand"),
}


def entries(source: Source, state_dir: Path) -> dict[str, list[dict[str, Any]]]:
    """By event. Codex trusts a hook by its hash, so a change here costs users a new review."""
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
    """Of any installation, and for any state folder."""
    return "from threadwarden_hook import" in command
