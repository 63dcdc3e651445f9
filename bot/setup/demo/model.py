"""A scripted OpenAI Responses API, which plays the model for the real Codex.

The newest user message that holds a directive decides the reply. Chain steps with
` ;; `: each model request plays the next step, and after the last one the model says
"done". A message with no directive gets "ok". Each tool is called in the way that Codex
offers it: by name, or from JavaScript through `exec`.

    @say TEXT        final assistant message
    @run CMD         shell command under the thread's sandbox
    @escalate CMD    shell command that asks for approval (policy on-request)
    @ask QUESTION    with the options Yes and No; the turn goes on, so follow it with @wait
    @wait            sleep until a message comes
    @tool NAME JSON  any tool, e.g. @tool update_goal {"status":"complete"}
    @hang            open the stream and never finish
    @limit           429 usage_limit_reached, with rate-limit headers
"""

import json
import re
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]
# It names no model and no tool: a user's Codex picks them, and its tools follow from the model.
CONFIG = """\
model_provider = "scripted"
approval_policy = "on-request"
sandbox_mode = "{sandbox}"
check_for_update_on_startup = false

[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:{port}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[analytics]
enabled = false

[feedback]
enabled = false

[features]
daemon_auto_start = false
"""


def _running_cell(item: Json) -> str | None:
    """Return the id of a script that still ran when `exec` returned, after half a minute."""
    found = re.search(r"Script running with cell ID (\w+)", str(item.get("output"))[:100])
    return found[1] if found else None


def offered(request: Json) -> dict[str, str | None]:
    """Return the namespace of each tool that the request offers, by the tool's name."""
    groups = [tool for part in (request, *request["input"]) for tool in part.get("tools") or []]
    return {
        tool.get("name", ""): None if tool is group else group["name"]
        for group in groups
        for tool in group.get("tools") or [group]
    }


def call(name: str, arguments: Json | str, tools: dict[str, str | None]) -> Json:
    if name not in tools and "exec" in tools:
        # A deferred tool has its namespace in its name, so it has to be looked up.
        found = f"[ALL_TOOLS.find(tool => `__${{tool.name}}`.endsWith('__{name}')).name]"
        tool = f".{name}" if name in ("exec_command", "apply_patch") else found
        return call("exec", f"text(await tools{tool}({json.dumps(arguments)}))", tools)
    item = {"name": name, "namespace": tools.get(name), "call_id": f"call_{uuid.uuid4().hex[:12]}"}
    if isinstance(arguments, str):
        return {**item, "type": "custom_tool_call", "input": arguments}
    return {**item, "type": "function_call", "arguments": json.dumps(arguments)}


def output_item(verb: str, arg: str, tools: dict[str, str | None]) -> Json:
    if verb == "run":
        return call("exec_command", {"cmd": arg, "login": False, "yield_time_ms": 30000}, tools)
    if verb == "escalate":
        why = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        return call("exec_command", {"cmd": arg, "login": False, **why}, tools)
    if verb == "ask":
        question = {"title": arg, "options": ["Yes", "No"]}
        return call("request_user_input_async", {"questions": [question]}, tools)
    if verb == "wait":
        return call("sleep", {"duration_ms": 3_600_000}, tools)
    if verb == "tool":
        name, _, arguments = arg.partition(" ")
        return call(name.rpartition(".")[2], json.loads(arguments or "{}"), tools)
    return {
        "type": "message",
        "id": f"msg_{uuid.uuid4().hex}",
        "role": "assistant",
        "phase": "final_answer",
        "content": [{"type": "output_text", "text": arg}],
    }


class ScriptedModel(ThreadingHTTPServer):
    """Serves while it is entered."""

    directive = re.compile(r"@(say|run|escalate|ask|wait|tool|hang|limit)\b *([^\n<]*)")

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.stopping = threading.Event()
        self.resets_at = int(time.time()) + 3600  # of its usage limit
        self._reactions: list[tuple[str, str]] = []
        self._scripts: dict[str, str] = {}

    def react(self, phrase: str, *scripts: str) -> None:
        """Play these, one each, for the next messages that hold the phrase."""
        self._reactions += [(phrase, script) for script in scripts]

    def script_for(self, text: str) -> str:
        reaction = next((each for each in self._reactions if each[0] in text), None)
        if reaction and text not in self._scripts:
            self._reactions.remove(reaction)
            self._scripts[text] = reaction[1]
        return self._scripts.get(text, text)

    def next_step(self, items: list[Json], script_for: Callable[[str], str]) -> tuple[str, str]:
        """Pick the step to play from the conversation that Codex sent."""
        played = 0
        for item in reversed(items):
            if item.get("role") == "assistant":  # the previous script has ended
                break
            if item.get("role") == "user":
                text = "\n".join(part.get("text", "") for part in item["content"])
                if "<turn_aborted>" in text:  # never replay an interrupted script
                    break
                parts = script_for(text).split(" ;; ")
                steps = list(filter(None, map(self.directive.search, parts)))
                if played < len(steps):
                    return steps[played][1], steps[played][2].strip()
                if steps:
                    return "say", "done"
                if not text.startswith("<"):  # Codex wraps its own notes in tags
                    break
            elif cell := _running_cell(item):
                if item is items[-1]:
                    return "tool", f'wait {{"cell_id": "{cell}"}}'
            elif str(item.get("type")).endswith("_call_output"):
                played += 1
        return "say", "ok"

    def config(self, sandbox: str = "read-only") -> str:
        return CONFIG.format(port=self.server_port, sandbox=sandbox)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc: object) -> None:
        self.stopping.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: ScriptedModel  # pyright: ignore[reportIncompatibleVariableOverride]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def answer(self, request: Json) -> None:
        tools = offered(request)
        # A request for a title has no tools. It quotes the message, and must not use its reaction.
        step = self.server.next_step(request["input"], self.server.script_for if tools else str)
        with suppress(ConnectionError):  # Codex hangs up on interrupt and on steer
            self.play(*step, tools)

    def play(self, verb: str, arg: str, tools: dict[str, str | None]) -> None:
        if verb == "limit":
            error = {"type": "usage_limit_reached", "resets_at": self.server.resets_at}
            self.head(429, "application/json", used_percent=100)
            self.wfile.write(json.dumps({"error": error}).encode())
        elif verb == "hang":
            self.begin()
            self.server.stopping.wait()
        else:
            self.complete(self.begin(), output_item(verb, arg, tools))

    def begin(self) -> Json:
        self.head(200, "text/event-stream", used_percent=12)
        response = {"id": f"resp_{uuid.uuid4().hex}"}
        self.event("response.created", response=response)
        return response

    def complete(self, response: Json, item: Json) -> None:
        self.event("response.output_item.done", item=item)
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        self.event("response.completed", response=response | {"usage": usage})

    def head(self, status: int, content_type: str, used_percent: int | None) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        if used_percent is not None:
            self.send_header("x-codex-primary-used-percent", str(used_percent))
            self.send_header("x-codex-primary-window-minutes", "300")
            self.send_header("x-codex-primary-reset-at", str(int(time.time()) + 3600))
        self.end_headers()

    def event(self, kind: str, **fields: Any) -> None:
        data = json.dumps({"type": kind, **fields})
        self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())
