"""The demo's scripted model, with the directives that only tests need.

    @plan TEXT       a proposed plan, in plan mode; `\\n` starts a line
    @patch FILE      add FILE with apply_patch (asks for approval when read-only)
    @code SOURCE     JavaScript for `exec`
    @slow SECONDS    stay silent that long, then say "slept"
    @cut             close the stream before response.completed
    @http STATUS     plain HTTP error (429, 500, 401, ...)
    @fail CODE       response.failed, e.g. context_length_exceeded

The others are listed in bot/setup/demo/model.py.
"""

import json
import re

from threadwarden.bot.setup.demo import model

_VERBS = "say|plan|run|escalate|patch|ask|wait|code|tool|slow|hang|cut|http|limit|fail"


def _as_prompt(item, items):
    """Turn a goal's turn or a sub-agent's message into the user's message that it stands for."""
    text = None
    if item.get("type") == "agent_message":  # a sub-agent's task, or what it reports
        text = "".join(part.get("encrypted_content", "") for part in item["content"])
    elif item.get("role") == "user":
        # A goal's objective is given once, as a tool's output, and each of its turns points to it.
        goals = [each["output"] for each in items if each.get("name") == "goal_objective"]
        if goals and any('source="goal"' in part.get("text", "") for part in item["content"]):
            text = goals[-1]
    return {"role": "user", "content": [{"text": text}]} if text else item


class ScriptedModel(model.ScriptedModel):
    """Keeps every request's body for tests to check."""

    directive = re.compile(rf"@({_VERBS})\b *([^\n<]*)")

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = Handler
        self.requests = []

    def next_step(self, items, script_for):
        return super().next_step([_as_prompt(item, items) for item in items], script_for)


class Handler(model.Handler):
    def answer(self, request):
        self.server.requests.append(request)
        super().answer(request)

    def play(self, verb, arg, tools):
        match verb:
            case "plan":
                lines = ["<proposed_plan>", *arg.split("\\n"), "</proposed_plan>"]
                super().play("say", "\n".join(lines), tools)
            case "patch":
                patch = f"*** Begin Patch\n*** Add File: {arg}\n+hello\n*** End Patch"
                self.complete(self.begin(), model.call("apply_patch", patch, tools))
            case "code":
                self.complete(self.begin(), model.call("exec", arg, tools))
            case "slow":
                response = self.begin()
                self.server.stopping.wait(float(arg))
                self.complete(response, model.output_item("say", "slept", tools))
            case "cut":
                self.begin()
            case "http":
                self.head(int(arg), "application/json", used_percent=None)
                self.wfile.write(json.dumps({"error": {"message": f"scripted {arg}"}}).encode())
            case "fail":
                error = {"code": arg, "message": f"scripted {arg}"}
                self.event("response.failed", response=self.begin() | {"error": error})
            case _:
                super().play(verb, arg, tools)
