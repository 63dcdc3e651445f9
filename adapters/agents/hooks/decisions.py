"""All that a hook is ever told to print. None changes a command, an edit or a settings file."""

from ....supervisor.model.commands import Write
from ....templates.words import say
from .. import asking
from ..sanitizing import table
from .events import FORM, Event

Decision = dict[str, object]


def message(hook: str, text: str) -> Decision:
    """Passes our text to the model, in the way that this hook allows."""
    if hook == "Stop":
        return {"output": {"decision": "block", "reason": text}}
    if hook == "PreToolUse":  # of a sleep, which the message ends
        return {"output": _refusal(hook, text)}
    return {"output": _specific(hook, additionalContext=text)}


def wake(text: str) -> Decision:
    return {"wake": text}


def answer(event: Event, write: Write) -> Decision:
    assert write.answer
    approve, values = write.answer.approve, write.answer.values
    if event.name == FORM:
        return {"output": _specific(FORM, **asking.form_reply(write.answer))}
    if write.answer.for_thread:
        # Claude Code suggests keeping these in the project's settings, which outlive the thread.
        rules = {"type": "addRules", "behavior": "allow", "rules": event.session_rules}
        decision = {"behavior": "allow", "updatedPermissions": [rules | {"destination": "session"}]}
        return {"output": _specific(event.name, decision=decision)}
    if approve and not values:
        return {"output": _approval(event)}
    if event.tool_name == asking.PLAN:
        why = "agent.plan_sent_back" if values else "agent.plan_denied"
    elif not approve:
        why = "agent.denied"
    elif event.tool_name == asking.CLAUDE_QUESTION and write.caller.person and not event.cut:
        titles = (question["question"] for question in event.tool_input["questions"])
        return {"output": _approval(event, answers=dict(zip(titles, values, strict=True)))}
    else:  # Codex has no other way, and Claude Code would call any answer the user's
        why = "agent.answers"
    return {"output": _refusal(event.name, say(why, write=write))}


def abort(hook: str, claude: bool) -> Decision | None:
    """Stops as much of the turn as this hook can. Returns None if that is nothing."""
    why = say("agent.aborted")
    if not claude:  # Codex drops a refusal that also asks it to stop
        return None if hook.startswith("Post") else {"output": _refusal(hook, why)}
    if hook == FORM:
        return {"output": _specific(FORM, action="cancel")}
    if hook == "PermissionRequest":
        return {"output": _refusal(hook, why, interrupt=True)}
    stop = {"continue": False, "stopReason": why}
    if hook == "PreToolUse":  # without the refusal, the tool would still run
        return {"output": stop | _refusal(hook, why)}
    return {"output": stop} if hook == "PostToolUse" else None


def _approval(event: Event, **added: object) -> dict[str, object]:
    """Allows a call. A plan's or a question's dialog needs its input handed back with that."""
    decision: dict[str, object] = {"behavior": "allow"}
    if event.tool_name in asking.TOOLS:
        decision["updatedInput"] = table(event.tool_input) | added
    return _specific(event.name, decision=decision)


def _refusal(hook: str, why: str, **more: object) -> dict[str, object]:
    if hook == "PreToolUse":
        return _specific(hook, permissionDecision="deny", permissionDecisionReason=why)
    return _specific(hook, decision={"behavior": "deny", "message": why, **more})


def _specific(hook: str, **fields: object) -> dict[str, object]:
    return {"hookSpecificOutput": {"hookEventName": hook, **fields}}
