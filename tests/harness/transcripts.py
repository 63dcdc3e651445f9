"""Records as Codex and Claude Code write them, cut down to the fields that we read."""

import json
import uuid
from datetime import UTC, datetime

LONG_AGO = "2025-01-01T10:00:00.000Z"


def lines(records, at=None):
    at = at or datetime.now(UTC).isoformat()
    return "".join(json.dumps({"timestamp": at} | record) + "\n" for record in records)


def append(path, *records, at=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(lines(records, at))
    return path


# ---- Codex ----


def meta(thread="thread-1", cwd="/code/shop", **more):
    payload = {"id": thread, "cwd": str(cwd), "cli_version": "0.163.0", "source": "cli"}
    return {"type": "session_meta", "payload": payload | more}


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def message(role, text, **more):
    return item("message", role=role, content=[{"type": "text", "text": text}], **more)


def started(turn, prompt="Fix the cart"):
    typed = {"type": "UserMessage", "content": [{"type": "text", "text": prompt}]}
    return [
        event("task_started", turn_id=turn),
        message("user", prompt),
        event("item_completed", turn_id=turn, item=typed),
    ]


def ran(command, output="Process exited with code 0"):
    arguments = json.dumps({"cmd": command})
    return [
        item("function_call", name="exec_command", call_id="c", arguments=arguments),
        item("function_call_output", call_id="c", output=output),
    ]


def asked(title):
    """A question in mid-turn."""
    asks = {"type": "AgentMessage", "id": "c", "delivery": "async", "questions": [{"title": title}]}
    return event("item_completed", item=asks)


def scripted(command, output="", code=0):
    """A command that the model runs from JavaScript."""
    source = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
    done = {"type": "CommandExecution", "id": "exec-1", "command": ["/bin/bash", "-c", command]}
    done |= {"status": "failed" if code else "completed", "exit_code": code}
    result = json.dumps({"chunk_id": uuid.uuid4().hex, "exit_code": code, "output": output})
    return [
        item("custom_tool_call", name="exec", call_id="c", input=source),
        event("item_completed", item=done | {"aggregated_output": output}),
        item("custom_tool_call_output", call_id="c", output=[{"text": result}]),
    ]


def completed(turn, words):
    return [
        message("assistant", words, phase="final_answer"),
        event("task_complete", turn_id=turn, last_agent_message=words),
    ]


def codex_turn(turn, words):
    return [*started(turn), *completed(turn, words)]


# ---- Claude Code ----


def claude(kind, **fields):
    return {"type": kind, "sessionId": "session-1", "version": "2.1.358", **fields}


def user(content, prompt_id="p1", **more):
    return claude("user", promptId=prompt_id, message={"role": "user", "content": content}, **more)


def assistant(text, stop="end_turn", model="claude", usage=None, **more):
    content = [{"type": "text", "text": text}] if isinstance(text, str) else text
    body = {"id": "m", "model": model, "content": content, "stop_reason": stop, "usage": usage}
    return claude("assistant", message=body, **more)


def used(command, prompt_id="p1", output="", **more):
    given = {"command": command, "description": uuid.uuid4().hex}
    call = {"type": "tool_use", "id": "t", "name": "Bash", "input": given}
    result = {"type": "tool_result", "tool_use_id": "t", "content": output}
    return [assistant([call], "tool_use"), user([result], prompt_id, **more)]


def system(subtype, **more):
    return claude("system", subtype=subtype, **more)


def queue(operation, content=None):
    return claude("queue-operation", operation=operation, content=content)
