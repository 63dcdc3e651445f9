"""Codex's approval requests and questions, and the replies that they take."""

import json
import logging
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....supervisor.model.requests import LONGEST_REQUEST, Answer, Question, Request, RequestKind
from .. import forms
from ..sanitizing import bounded, digest, with_options
from .rpc import Json

log = logging.getLogger(__name__)

COMMAND = "item/commandExecution/requestApproval"
FILE_CHANGE = "item/fileChange/requestApproval"
PERMISSIONS = "item/permissions/requestApproval"
USER_INPUT = "item/tool/requestUserInput"
ELICITATION = "mcpServer/elicitation/request"
# The thread's owner answers these by itself; no person waits.
FOR_THE_OWNER = {
    "item/tool/call",
    "account/chatgptAuthTokens/refresh",
    "attestation/generate",
    "currentTime/read",
}
# Of Codex's first protocol, which only threads that were started through it speak.
OBSOLETE = {"applyPatchApproval", "execCommandApproval"}

_SHOWN_IN_FULL = ("command", "humanCommand")  # unlike keys for a running command
_SHELL = re.compile(r"(?:/usr)?/bin/(?:ba|z|da)?sh")


def read_request(message: Json, items: Mapping[str, Json], cwd: str) -> Request:
    params, method = message["params"], message["method"]
    # The server's ids restart at 0 with it, so alone they could name another command.
    key = digest(params["threadId"], params.get("turnId"), params.get("itemId"), message["id"])
    unknown = Request(key, RequestKind.OTHER, params["threadId"])
    try:
        request = _read(unknown, method, params, items, cwd)
    except (KeyError, TypeError, AttributeError, ValueError):
        log.warning(
            "Codex sent a %r request in an unknown shape; it is paged, not answered", method
        )
        return unknown
    return bounded(request)


def _read(base: Request, method: str, params: Json, items: Mapping[str, Json], cwd: str) -> Request:
    if method == COMMAND:
        if "accept" not in (params.get("availableDecisions") or ["accept"]):
            return base
        network = params.get("networkApprovalContext")
        terms = _terms(
            folder=params.get("cwd") if params.get("cwd") != cwd else None,
            network=network,
            permissions=params.get("additionalPermissions"),
            reason=params.get("reason"),
        )
        text = script_of(params.get("command") or "")
        complete = bool(text or network) and params.get("kind", "command") in _SHOWN_IN_FULL
        return replace(base, kind=RequestKind.COMMAND, text=text, complete=complete, terms=terms)
    if method == FILE_CHANGE:
        # The request itself names no file: they are in the item that it belongs to.
        changes = items.get(params["itemId"], {}).get("changes") or []
        text = "\n".join(_change(change, cwd) for change in changes)
        terms = _terms(write_root=params.get("grantRoot"), reason=params.get("reason"))
        return replace(
            base, kind=RequestKind.FILE_CHANGE, text=text, complete=bool(text), terms=terms
        )
    if method == PERMISSIONS:
        text, terms = _plain(_granted(params)), _terms(reason=params.get("reason"))
        return replace(base, kind=RequestKind.PERMISSIONS, text=text, terms=terms)
    if method == USER_INPUT:
        questions = tuple(_question(question) for question in params["questions"])
        return replace(base, kind=RequestKind.INPUT, questions=questions)
    if method == ELICITATION:
        return _elicitation(base, params)
    return base


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _terms(**terms: Any) -> tuple[tuple[str, str], ...]:
    return tuple((name, _plain(value)) for name, value in terms.items() if value)


def script_of(command: str) -> str:
    """What runs, without the system shell that Codex wraps around everything."""
    try:
        shell, flag, script = shlex.split(command if len(command) <= LONGEST_REQUEST else "")
    except ValueError:
        return command
    return script if _SHELL.fullmatch(shell) and flag in ("-c", "-lc") else command


def _change(change: Json, cwd: str) -> str:
    kind = change["kind"]
    paths = [
        path.removeprefix(f"{cwd}/") for path in (change["path"], kind.get("move_path")) if path
    ]
    return f"{kind['type']} {' -> '.join(paths)}\n{change['diff'].rstrip()}"


def _granted(params: Json) -> Json:
    return {name: value for name, value in params["permissions"].items() if value is not None}


def _question(question: Json) -> Question:
    options = question.get("options") or []
    return Question(
        id=question["id"],
        text=with_options(question["question"], options),
        options=tuple(str(option["label"]) for option in options),
        free_text=bool(question.get("isOther")) or not options,
        secret=bool(question.get("isSecret")),
    )


def _elicitation(base: Request, params: Json) -> Request:
    text = str(params.get("message") or params.get("description") or "")
    tool_arguments = (params.get("_meta") or {}).get("tool_params")
    terms = _terms(tool=params["serverName"], arguments=tool_arguments)
    # Any other mode is a link to visit, or a form that only Codex can draw.
    schema = params["requestedSchema"] if params["mode"] == "form" else None
    return forms.form(replace(base, text=text, terms=terms), schema)


def reply(message: Json, answer: Answer) -> Json:
    """Never more than was asked: no session-wide approval and no policy amendment."""
    method = message["method"]
    if method == PERMISSIONS:
        return {
            "permissions": _granted(message["params"]) if answer.approve else {},
            "scope": "turn",
        }
    if method == USER_INPUT:
        pairs = zip(answer.request.questions, answer.values, strict=True)
        return {"answers": {question.id: {"answers": [value]} for question, value in pairs}}
    if method == ELICITATION:
        return forms.reply(answer)
    return {"decision": "accept" if answer.approve else "decline"}
