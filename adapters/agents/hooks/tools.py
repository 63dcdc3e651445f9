"""Tool calls, as hooks show them: what they do, and what they ask of a person."""

import json
from dataclasses import replace
from typing import Any

from ....supervisor.observations import Activity, Doing
from ....supervisor.requests import Question, Request, RequestKind
from ....templates.untrusted import storable
from ..telling import LONGEST_REQUEST, bounded, digest, tool_call, with_options
from ..transcripts.tools import asked, kind_of_work
from .events import Event

SHELL = "Bash"
CODEX_QUESTION = "request_user_input"

_ASKING = ("AskUserQuestion", CODEX_QUESTION)
_EDITING = ("Edit", "MultiEdit", "Write", "NotebookEdit", "apply_patch")
_KEYBOARD_ONLY = ("ExitPlanMode",)  # like a question, its dialog ignores a plain `allow`


def _arguments(event: Event) -> dict[str, Any]:
    return event.tool_input if isinstance(event.tool_input, dict) else {}


def _plain(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return storable(text)


def fingerprint(event: Event) -> str:
    """The same for a request and the end of its call, which share no id and differ in details."""
    tool, arguments = event.tool_name, _arguments(event)
    if tool in (SHELL, *_EDITING, *_ASKING, *_KEYBOARD_ONLY):  # their dialogs add to the input
        arguments = {name: arguments.get(name) for name in ("command", "file_path")}
    return digest(event.origin, tool, json.dumps(arguments, sort_keys=True))


def started(event: Event) -> Activity:
    return Activity(Doing.STARTED_COMMAND if event.tool_name == SHELL else Doing.TALKING)


def finished(event: Event) -> Activity:
    tool, failed = event.tool_name, event.name == "PostToolUseFailure"
    what = event.name != "PreToolUse" and asked(tool, event.tool_input)
    call = tool_call(*what, event.error or event.tool_response) if what else None
    return Activity(kind_of_work(tool, event.tool_input), tool == SHELL, failed, call)


def request(event: Event, cwd: str) -> Request:
    unknown = Request(digest(event.id), RequestKind.OTHER, event.origin)
    tool, arguments = event.tool_name, dict(_arguments(event))
    if tool in _ASKING:
        try:
            questions = tuple(map(_question, arguments["questions"]))
        except (KeyError, TypeError, AttributeError):
            return unknown
        return replace(unknown, kind=RequestKind.INPUT, questions=questions)
    if tool in _KEYBOARD_ONLY or not tool:
        return unknown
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
        complete=not event.cut,
        terms=tuple((name, _plain(value)) for name, value in terms.items() if value),
    )
    return bounded(whole)


def _question(given: dict[str, Any]) -> Question:
    options = given.get("options") or []
    return Question(
        id=_plain(given["question"])[:200],
        text=_plain(with_options(given["question"], options))[:LONGEST_REQUEST],
        options=tuple(_plain(option["label"]) for option in options),
        secret=bool(given.get("isSecret")),
    )
