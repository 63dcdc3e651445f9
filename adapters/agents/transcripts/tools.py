"""What kind of work a tool call is, and what makes two calls the same."""

import re

from ....supervisor.model.observations import Doing
from .. import asking, plans
from ..sanitizing import TEST_RUNNER, digest, table, text

SHELLS = {"Bash", "PowerShell", "shell", "shell_command", "exec_command", "container.exec"}
SCRIPT = "exec"  # JavaScript that calls Codex's other tools, each of which is told by itself
_CLAUDE_READS = {"Read", "Glob", "Grep", "LS", "WebFetch", "WebSearch", "ToolSearch"}
_CODEX_READS = {"read_file", "list_dir", "grep_files", "view_image"}
_PLANNING = {"EnterPlanMode", *plans.TOOLS, *asking.TOOLS, *asking.MID_TURN}
# These tools wait for work that is still under way, so repeating them is no loop.
_POLLS = {"write_stdin", "wait"}
SLEEPS = {"sleep", "clocksleep"}  # hooks get its name run together with its namespace
_WAITING = {"BashOutput", "TaskOutput", "wait_agent"} | _POLLS | SLEEPS
_INCIDENTAL = {"description", "justification", "timeout", "timeout_ms", "yield_time_ms"}
_LOOK = re.compile(r"\s*(?:cat|ls|rg|grep|head|tail|wc|nl|pwd|sed -n|git (?:status|diff|log))\b")


def _command(arguments: object) -> str:
    command = table(arguments).get("cmd") or table(arguments).get("command")
    if isinstance(command, list):
        shell = command[1:2] in (["-c"], ["-lc"])
        return " ".join(map(text, command[2:] if shell else command))
    return text(command)


def asked(tool: str, arguments: object) -> tuple[str, str] | None:
    """A call's text and a digest of its input, or None if its return ends no work."""
    if tool in _WAITING or tool == SCRIPT or table(arguments).get("run_in_background"):
        return None
    if tool not in SHELLS:
        return f"{tool} {text(table(arguments).get('file_path'))}".strip(), digest(arguments)
    fixed = sorted(item for item in table(arguments).items() if item[0] not in _INCIDENTAL)
    command = _command(arguments)[:2000]
    # Commands that cannot be read would all look like one repeated call.
    return (command, digest(fixed)) if command else None


def kind_of_work(tool: str, arguments: object) -> Doing:
    if tool in _PLANNING or tool in (SCRIPT, *_POLLS, *SLEEPS):
        return Doing.TALKING
    if tool not in SHELLS:
        return Doing.READ if tool in _CLAUDE_READS | _CODEX_READS else Doing.WROTE
    command = _command(arguments)[:2000]
    if ">" not in command and all(map(_LOOK.match, re.split(r"[|;&\n]+", command.strip()))):
        return Doing.READ
    return Doing.TESTED if TEST_RUNNER.search(command) else Doing.WROTE
