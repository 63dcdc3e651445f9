"""All that a hook is ever told to print. None changes a command, an edit or a permission rule."""

from ....supervisor.model.commands import Write
from ....supervisor.model.enums import Source
from ....templates.words import say
from .. import forms
from ..transcripts import asking
from ..transcripts.shapes import table
from .events import Event
from .tools import FORM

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
    if event == "PreToolUse":  # of a sleep, which a message ends
        return {"output": _refusal(event, text)}
    return {"output": _specific(event, additionalContext=text)}


def _allowed(event: Event, **added: object) -> dict[str, object]:
    """The dialog of a plan or a question ignores an `allow` that does not hand its input back."""
    decision: dict[str, object] = {"behavior": "allow"}
    if event.tool_name in asking.TOOLS:
        decision["updatedInput"] = table(event.tool_input) | added
    return _specific(event.name, decision=decision)


def answer(event: Event, write: Write) -> Message:
    assert write.answer
    approve, values = write.answer.approve, write.answer.values
    if event.name == FORM:
        return {"output": _specific(FORM, **forms.reply(write.answer))}
    if approve and not values:
        return {"output": _allowed(event)}
    if event.tool_name == asking.PLAN:
        why = "answers.plan_sent_back" if values else "answers.plan_denied"
    elif not approve:
        why = "agent.denied"
    elif event.tool_name == asking.CLAUDE_QUESTION and write.caller.person and not event.cut:
        titles = (question["question"] for question in event.tool_input["questions"])
        return {"output": _allowed(event, answers=dict(zip(titles, values, strict=True)))}
    else:  # Codex has no other way, and Claude Code would call any answer the user's
        why = "agent.answers"
    return {"output": _refusal(event.name, say(why, write=write))}


def halt(source: Source, event: str) -> Message | None:
    """None where this hook can stop nothing."""
    why = say("agent.aborted")
    if source is not Source.CLAUDE_CODE:  # Codex drops a refusal that also asks it to stop
        return None if event.startswith("Post") else {"output": _refusal(event, why)}
    if event == FORM:
        return {"output": _specific(FORM, action="cancel")}
    if event == "PermissionRequest":
        return {"output": _refusal(event, why, interrupt=True)}
    stop = {"continue": False, "stopReason": why}
    if event == "PreToolUse":  # without the refusal, the tool would still run
        return {"output": stop | _refusal(event, why)}
    return {"output": stop} if event == "PostToolUse" else None
