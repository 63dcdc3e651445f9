"""Tool calls, as hooks show them: what they do, and what they ask of a person."""

import json
from dataclasses import replace
from typing import Any

from ....supervisor.model.observations import Activity, Doing
from ....supervisor.model.requests import LONGEST_REQUEST, Request, RequestKind
from ....templates.untrusted import storable
from .. import forms
from ..sanitizing import bounded, digest, tool_call
from ..transcripts import asking
from ..transcripts.tools import asked, kind_of_work
from .events import Event

SHELL = "Bash"
FORM = "Elicitation"

_EDITING = ("Edit", "MultiEdit", "Write", "NotebookEdit", "apply_patch")


def _arguments(event: Event) -> dict[str, Any]:
    return event.tool_input if isinstance(event.tool_input, dict) else {}


def _plain(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return storable(text)


def fingerprint(event: Event) -> str:
    """The same for a request and the end of its call, which share no id and differ in details."""
    tool, arguments = event.tool_name or event.mcp_server_name, _arguments(event)
    if tool in (SHELL, *_EDITING, *asking.TOOLS):  # their dialogs add to the input
        arguments = {name: arguments.get(name) for name in ("command", "file_path")}
    return digest(event.origin, tool, json.dumps(arguments, sort_keys=True))


def started(event: Event) -> Activity:
    return Activity(Doing.STARTED_COMMAND if event.tool_name == SHELL else Doing.TALKING)


def finished(event: Event, failed: bool = False) -> Activity:
    tool, failed = event.tool_name, failed or event.name == "PostToolUseFailure"
    what = event.name != "PreToolUse" and asked(tool, event.tool_input)
    call = tool_call(*what, event.error or event.tool_response) if what else None
    return Activity(kind_of_work(tool, event.tool_input), tool == SHELL, failed, call)


def request(event: Event, cwd: str) -> Request:
    unknown = Request(digest(event.id), RequestKind.OTHER, event.origin, complete=not event.cut)
    tool, arguments = event.tool_name, dict(_arguments(event))
    if event.name == FORM:
        return _form(unknown, event)
    if tool in asking.TOOLS:
        return asking.request(unknown, tool, arguments)
    if not tool:
        return replace(unknown, text=event.message[:LONGEST_REQUEST])
    terms = {"folder": event.cwd if event.cwd != cwd else None}
    if tool in (SHELL, "apply_patch") and isinstance(arguments.get("command"), str):
        text, terms["reason"] = arguments.pop("command"), arguments.pop("description", None)
        terms["arguments"] = _plain(arguments) if arguments else None
    else:
        shown = [f"{name}: {_plain(value)}" for name, value in arguments.items()]
        text = "\n".join([tool, *(shown or [_plain(event.tool_input)])])
    kind = RequestKind.FILE_CHANGE if tool in _EDITING else RequestKind.CONFIRMATION
    whole = replace(
        unknown,
        kind=RequestKind.COMMAND if tool == SHELL else kind,
        text=_plain(text),
        terms=tuple((name, _plain(value)) for name, value in terms.items() if value),
    )
    return bounded(whole)


def mid_turn(event: Event) -> list[Request]:
    if event.tool_name not in asking.MID_TURN or event.name != "PostToolUse":
        return []
    given, call_id = _arguments(event), event.tool_use_id or event.id
    return asking.mid_turn(
        event.session_id, call_id, given.get("questions"), _plain(given.get("message"))
    )


def _form(unknown: Request, event: Event) -> Request:
    text = "\n".join(filter(None, (event.message, event.url)))
    about = replace(unknown, text=text, terms=(("tool", event.mcp_server_name),))
    try:
        return bounded(forms.form(about, None if event.url else event.requested_schema))
    except (KeyError, TypeError, AttributeError):
        return bounded(forms.form(about, None))
