"""Every kind of item in a turn, and what it counts as. A test holds this against Codex's schema."""

import json

from ....supervisor.model.observations import Activity, Doing, ToolCall
from ..sanitizing import TEST_RUNNER, tool_call
from .rpc import Json
from .server_requests import script_of

WORDS = {"userMessage", "agentMessage", "reasoning", "plan", "hookPrompt"}
TOOLS = {
    "commandExecution": Doing.WROTE,
    "fileChange": Doing.WROTE,
    "imageGeneration": Doing.WROTE,
    "mcpToolCall": Doing.WROTE,
    "dynamicToolCall": Doing.WROTE,
    "webSearch": Doing.READ,
    "imageView": Doing.READ,
}
# Only signs of life. A sub-agent's work is followed in its own thread.
IGNORED = {
    "collabAgentToolCall",
    "subAgentActivity",
    "functionCallOutput",
    "sleep",
    "contextCompaction",
    "enteredReviewMode",
    "exitedReviewMode",
}
_LOOKS = {"read", "listFiles", "search"}
_ASKED = ("cwd", "changes", "arguments", "query", "path", "revisedPrompt")
_GOT = ("result", "contentItems", "error")


def by_the_agent(item: Json) -> bool:
    """Not the news that a sub-agent has ended, of which a resume makes up a turn of its own."""
    others = ("contextCompaction", "subAgentActivity")
    return item.get("type") not in others and item.get("source") != "userShell"


def only_looks(item: Json) -> bool:
    actions = item.get("commandActions") or []
    reads = bool(actions) and all(action.get("type") in _LOOKS for action in actions)
    return reads or bool(item.get("readOnlyHint"))


def finished(item: Json, was_open: bool) -> Activity:
    kind = item.get("type")
    if kind not in TOOLS:
        return Activity(Doing.TALKING)
    tested = TEST_RUNNER.search(item.get("command") or "")
    doing = Doing.READ if only_looks(item) else Doing.TESTED if tested else TOOLS[kind]
    output = item.get("aggregatedOutput") or json.dumps([item.get(name) for name in _GOT])
    failed = item.get("status") in ("failed", "declined")
    made = call(item, output) if by_the_agent(item) else None  # the owner may repeat themselves
    return Activity(doing, was_open and kind == "commandExecution", failed, made)


def call(item: Json, output: str) -> ToolCall:
    name = ".".join(filter(None, (item.get("server"), item.get("tool")))) or item["type"]
    text = script_of(item.get("command") or "") or name
    return tool_call(text, [item.get(field) for field in _ASKED], output)
