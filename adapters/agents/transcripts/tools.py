"""What kind of work a tool call is, for the stall watchdog."""

import re

from ....supervisor.observations import Doing
from ..telling import TEST_RUNNER

SHELLS = {"Bash", "PowerShell", "shell", "shell_command", "exec_command", "container.exec"}
_LOOKING = {"Read", "Glob", "Grep", "LS", "WebFetch", "WebSearch", "ToolSearch"} | {
    "read_file",
    "list_dir",
    "grep_files",
    "view_image",
}
_PLANNING = {"TodoWrite", "AskUserQuestion", "ExitPlanMode", "update_plan", "request_user_input"}
_LOOK = re.compile(r"\s*(?:cat|ls|rg|grep|head|tail|wc|nl|pwd|sed -n|git (?:status|diff|log))\b")


def kind_of_work(tool: str, command: str) -> Doing:
    if tool not in SHELLS:
        return (
            Doing.READ if tool in _LOOKING else Doing.TALKING if tool in _PLANNING else Doing.WROTE
        )
    if ">" not in command and all(map(_LOOK.match, re.split(r"[|;&\n]+", command.strip()))):
        return Doing.READ
    return Doing.TESTED if TEST_RUNNER.search(command) else Doing.WROTE
