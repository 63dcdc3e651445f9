"""A scripted Anthropic Messages API for driving the real Claude Code.

The script language is that of `ScriptedModel`: steps are chained with ` ;; `, after the last
one the model says "done", and a message with no directive gets "ok".

    @say TEXT        final assistant message
    @run CMD         Bash
    @escalate CMD    Bash that asks for approval
    @background CMD  Bash that runs on after the turn
    @patch FILE      Write, which asks for approval
    @ask QUESTION    AskUserQuestion with the options Yes and No
    @tool NAME JSON  any tool call
    @slow SECONDS    stay silent that long, then say "slept"
    @hold TEXT       stay silent until `release()`, then say TEXT
    @hang            open the stream and never finish
    @http STATUS     plain HTTP error; so is `@fail STATUS`
    @limit           429
"""

import json
import re
import threading
import uuid
from contextlib import suppress

from threadwarden.bot.setup.demo.model import Handler, offered

from standins.responses_api import ScriptedModel

DIRECTIVE = re.compile(
    r"@(say|run|escalate|background|patch|ask|tool|slow|hold|hang|http|fail|limit)\b *([^\n<]*)"
)
REMINDER = re.compile(r"(<system-reminder>.*?</system-reminder>)", re.DOTALL)
# After these, an unfinished script is never taken up again.
BREAKS = ("[Request interrupted by user", "<task-notification>")
# Claude Code sends the reason of a Stop hook twice, the second time after these words.
ECHO = "Stop hook blocking error from command: "
ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def texts(message):
    """Each text with whether it is a tool's output, into which Claude Code folds some notes."""
    for block in blocks(message["content"]):
        is_output = block["type"] == "tool_result"
        for part in blocks(block.get("content", "")) if is_output else [block]:
            for text in filter(str.strip, REMINDER.split(part.get("text", ""))):
                yield text.strip(), is_output and not REMINDER.match(text)


def next_step(messages, script_for):
    played = 0
    for message in reversed(messages):
        if message["role"] == "assistant":
            if not any(block["type"] == "tool_use" for block in blocks(message["content"])):
                break
            played += 1
            continue
        for text, is_output in reversed(list(texts(message))):
            script = script_for(text)
            if is_output and script == text:
                continue
            steps = [m for step in script.split(" ;; ") if (m := DIRECTIVE.search(step))]
            if played < len(steps):
                return steps[played][1], steps[played][2].strip()
            if steps:
                return "say", "done"
            is_note = message["role"] == "system" or text.startswith("<")
            if not is_note or any(mark in text for mark in BREAKS):
                return "say", "ok"
    return "say", "ok"


def tool_call(verb, arg):
    """The tool's name and input, or None if the step only talks."""
    bash = {"run": {}, "escalate": {"dangerouslyDisableSandbox": True}}
    bash["background"] = {"run_in_background": True}
    if verb in bash:
        return "Bash", {"command": arg, "description": "May I?", **bash[verb]}
    if verb == "patch":
        return "Write", {"file_path": arg, "content": "hello\n"}
    if verb == "ask":
        options = [{"label": word, "description": word} for word in ("Yes", "No")]
        question = {"question": arg, "header": "Question", "options": options, "multiSelect": False}
        return "AskUserQuestion", {"questions": [question]}
    if verb == "tool":
        name, _, arguments = arg.partition(" ")
        return name, json.loads(arguments or "{}")
    return None


def times_seen(model, phrase):
    """How often the latest conversation holds the phrase, for either scripted model."""

    def count(value):
        if isinstance(value, dict):
            return count(list(value.values()))
        if isinstance(value, list):
            return sum(map(count, value))
        return value.partition(ECHO)[0].count(phrase) if isinstance(value, str) else 0

    for request in reversed(model.requests):
        if "messages" in request or offered(request):  # a request for a title has no tools
            return count(request.get("messages") or request["input"])
    return 0


class MessagesApi(ScriptedModel):
    """`requests` keeps the conversation's requests, without those for titles and the like."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = MessagesHandler
        self.releases = threading.Semaphore(0)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_port}"

    def release(self):
        """Let one `@hold` go on, now or when it comes."""
        self.releases.release()


class MessagesHandler(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with suppress(ConnectionError):  # Claude Code hangs up on interrupt
            if self.path.partition("?")[0] != "/v1/messages":
                self.refuse(404)
            elif body.get("tools"):
                self.server.requests.append(body)
                self.play(*next_step(body["messages"], self.server.script_for))
            else:
                self.play("say", "ok")

    def refuse(self, status):
        error = {"type": ERRORS.get(status, "api_error"), "message": f"scripted {status}"}
        self.head(status, "application/json", used_percent=None)
        self.wfile.write(json.dumps({"type": "error", "error": error}).encode())

    def play(self, verb, arg):
        if verb in ("http", "fail", "limit"):
            self.refuse(429 if verb == "limit" else int(arg) if arg.isdigit() else 400)
            return
        self.head(200, "text/event-stream", used_percent=None)
        usage = {"input_tokens": 100, "output_tokens": 10}
        message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
        message |= {"model": "scripted", "content": [], "usage": usage}
        self.event("message_start", message=message)
        if verb == "hang":
            self.server.stopping.wait()
            return
        if verb == "slow":
            self.server.stopping.wait(float(arg))
        while verb == "hold" and not self.server.releases.acquire(timeout=0.1):
            if self.server.stopping.is_set():
                return
        if call := tool_call(verb, arg):
            block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": call[0]}
            block["input"] = {}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        else:
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": "slept" if verb == "slow" else arg or "ok"}
        self.event("content_block_start", index=0, content_block=block)
        self.event("content_block_delta", index=0, delta=delta)
        self.event("content_block_stop", index=0)
        reason = "tool_use" if call else "end_turn"
        self.event("message_delta", delta={"stop_reason": reason}, usage=usage)
        self.event("message_stop")
