"""All that a hook is ever told to print. None changes a tool's input or a permission rule."""

from ....supervisor.commands import Write
from ....supervisor.vocabulary import Source
from ....templates.words import say

Message = dict[str, object]


def _specific(event: str, **fields: object) -> dict[str, object]:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def _refusal(event: str, why: str, **more: object) -> dict[str, object]:
    if event == "PreToolUse":
        return _specific(event, permissionDecision="deny", permissionDecisionReason=why)
    return _specific(event, decision={"behavior": "deny", "message": why, **more})


def go_on(text: str) -> Message:
    return {"output": {"decision": "block", "reason": text}}


def wake(text: str) -> Message:
    return {"wake": text}


def note(event: str, text: str) -> Message:
    return {"output": _specific(event, additionalContext=text)}


def answer(event: str, write: Write) -> Message:
    """The answer to a question goes as the reason for not showing it."""
    assert write.answer
    if write.answer.values:
        return {"output": _refusal(event, say("agent.answers", write=write))}
    if write.answer.approve:
        return {"output": _specific(event, decision={"behavior": "allow"})}
    return {"output": _refusal(event, say("agent.denied"))}


def halt(source: Source, event: str) -> Message | None:
    """None where this hook can stop nothing."""
    why = say("agent.aborted")
    if source is not Source.CLAUDE_CODE:  # Codex drops a refusal that also asks it to stop
        return None if event.startswith("Post") else {"output": _refusal(event, why)}
    if event == "PermissionRequest":
        return {"output": _refusal(event, why, interrupt=True)}
    stop = {"continue": False, "stopReason": why}
    if event == "PreToolUse":  # without the refusal, the tool would still run
        return {"output": stop | _refusal(event, why)}
    return {"output": stop} if event == "PostToolUse" else None
