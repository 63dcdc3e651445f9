"""Codex's approval requests and questions, our replies, and what becomes of those."""

import logging
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ....supervisor.model.enums import Delivery
from ....supervisor.model.observations import Observation, RequestClosed, WriteSettled
from ....supervisor.model.requests import LONGEST_REQUEST, Answer, Question, Request, RequestKind
from ....templates.words import say
from .. import asking
from ..sanitizing import bounded, digest, named_terms, plain
from .rpc import SHAPE_ERRORS, Json

log = logging.getLogger(__name__)

COMMAND = "item/commandExecution/requestApproval"
FILE_CHANGE = "item/fileChange/requestApproval"
PERMISSIONS = "item/permissions/requestApproval"
USER_INPUT = "item/tool/requestUserInput"
ELICITATION = "mcpServer/elicitation/request"
# The client that owns the thread answers these by itself, so no person is needed.
FOR_THE_OWNER = {
    "item/tool/call",
    "account/chatgptAuthTokens/refresh",
    "attestation/generate",
    "currentTime/read",
}
_APPROVALS = (COMMAND, FILE_CHANGE)
_SHOWN_IN_FULL = ("command", "humanCommand")  # unlike keystrokes for a running command
_SHELL = re.compile(r"(?:/usr)?/bin/(?:ba|z|da)?sh")


def request_key(message: Json) -> str:
    """A key that is never reused. The request's own id restarts at 0 when the server does."""
    params = message["params"]
    return digest(params["threadId"], params.get("turnId"), params.get("itemId"), message["id"])


def read_request(message: Json, items: Mapping[str, Json], cwd: str) -> Request:
    params, method = message["params"], message["method"]
    unknown = Request(request_key(message), RequestKind.OTHER, params["threadId"])
    try:
        request = _read(unknown, method, params, items, cwd)
    except (*SHAPE_ERRORS, ValueError):
        log.warning("Codex sent %r in an unknown shape; it is paged, not answered", method)
        return unknown
    return bounded(request)


def _read(base: Request, method: str, params: Json, items: Mapping[str, Json], cwd: str) -> Request:
    base = replace(base, takes_reason=method in _APPROVALS)
    if method == COMMAND:
        if "accept" not in (params.get("availableDecisions") or ["accept"]):
            return base
        network = params.get("networkApprovalContext")
        terms = named_terms(
            folder=params.get("cwd") if params.get("cwd") != cwd else None,
            network=network,
            permissions=params.get("additionalPermissions"),
            reason=params.get("reason"),
        )
        text = script_of(params.get("command") or "")
        complete = bool(text or network) and params.get("kind", "command") in _SHOWN_IN_FULL
        # Codex then remembers this one command. It would remember a host or a permission too.
        more = network or params.get("additionalPermissions")
        plain_command = text and not more and params.get("kind", "command") == "command"
        base = replace(base, for_thread=say("pages.same_command") if plain_command else "")
        base = replace(base, unsandboxed=bool(plain_command))
        return replace(base, kind=RequestKind.COMMAND, text=text, complete=complete, terms=terms)
    if method == FILE_CHANGE:
        # The request itself names no file: they are in the item that it belongs to.
        changes = items.get(params["itemId"], {}).get("changes") or []
        text = "\n".join(_change(change, cwd) for change in changes)
        terms = named_terms(write_root=params.get("grantRoot"), reason=params.get("reason"))
        return replace(
            base, kind=RequestKind.FILE_CHANGE, text=text, complete=bool(text), terms=terms
        )
    if method == PERMISSIONS:
        text, terms = plain(_granted(params)), named_terms(reason=params.get("reason"))
        return replace(base, kind=RequestKind.PERMISSIONS, text=text, terms=terms)
    if method == USER_INPUT:
        questions = tuple(_question(question) for question in params["questions"])
        return replace(base, kind=RequestKind.INPUT, questions=questions)
    if method == ELICITATION:
        return _elicitation(base, params)
    return base


def script_of(command: str) -> str:
    """The command without the system shell that Codex wraps around everything."""
    try:
        shell, flag, script = shlex.split(command if len(command) <= LONGEST_REQUEST else "")
    except ValueError:
        return command
    return script if _SHELL.fullmatch(shell) and flag in ("-c", "-lc") else command


def _change(change: Json, cwd: str) -> str:
    kind = change["kind"]
    paths = filter(None, (change["path"], kind.get("move_path")))
    shown = " -> ".join(path.removeprefix(f"{cwd}/") for path in paths)
    return f"{kind['type']} {shown}\n{change['diff'].rstrip()}"


def _granted(params: Json) -> Json:
    return {name: value for name, value in params["permissions"].items() if value is not None}


def _question(question: Json) -> Question:
    options = question.get("options") or []
    return Question(
        id=question["id"],
        text=asking.with_options(question["question"], options),
        options=tuple(str(option["label"]) for option in options),
        free_text=bool(question.get("isOther")) or not options,
        secret=bool(question.get("isSecret")),
    )


def _elicitation(base: Request, params: Json) -> Request:
    text = str(params.get("message") or params.get("description") or "")
    tool_arguments = (params.get("_meta") or {}).get("tool_params")
    terms = named_terms(tool=params["serverName"], arguments=tool_arguments)
    # Any other mode is a link to visit, or a form that only Codex can draw.
    schema = params["requestedSchema"] if params["mode"] == "form" else None
    return asking.form(replace(base, text=text, terms=terms), schema)


def reply(message: Json, answer: Answer) -> Json:
    """Build our reply. It never amends a policy, which would outlive the thread."""
    method = message["method"]
    if method == PERMISSIONS:
        granted = _granted(message["params"]) if answer.approve else {}
        return {"permissions": granted, "scope": "turn"}
    if method == USER_INPUT:
        pairs = zip(answer.request.questions, answer.values, strict=True)
        return {"answers": {question.id: {"answers": [value]} for question, value in pairs}}
    if method == ELICITATION:
        return asking.form_reply(answer)
    if answer.for_thread:
        return {"decision": "acceptForSession"}
    return {"decision": "accept" if answer.approve else "decline"}


@dataclass(frozen=True)
class _Answered:
    write_id: str
    item_id: str | None  # if it is an approval
    approved: bool


class OpenRequests:
    """One thread's unanswered requests on this connection, and the answers that we have sent.

    Codex takes the first answer from any client, and drops a late one in silence. For an approval,
    its item shows which answer won.
    """

    def __init__(self) -> None:
        self.by_key: dict[str, Json] = {}
        self.gone: list[str] = []  # questions that were answered, unless an interrupt follows
        self._unresolved: dict[str, _Answered] = {}  # by key
        self._resolved: dict[str, _Answered] = {}  # by item, until the item tells who won

    @property
    def unproven(self) -> list[str]:
        """The ids of our writes that may or may not have won."""
        return [each.write_id for each in (*self._unresolved.values(), *self._resolved.values())]

    def claim(self, key: str, write_id: str, approved: bool) -> Json | None:
        """Return the request to reply to, or None if it is closed or we have replied before."""
        message = self.by_key.get(key)
        if message is None or key in self._unresolved:
            return None
        item_id = message["params"].get("itemId") if message["method"] in _APPROVALS else None
        self._unresolved[key] = _Answered(write_id, item_id, approved)
        return message

    def follow(self, method: str, params: Json) -> list[Observation]:
        if method == "serverRequest/resolved":
            return self._resolve(params["requestId"])
        if method == "turn/completed":
            if params["turn"]["status"] == "interrupted":
                self.gone = []
            lost = [WriteSettled(each, Delivery.UNKNOWN, "turn_ended") for each in self.unproven]
            self.by_key, self._unresolved, self._resolved = {}, {}, {}
            return [*self.were_answered(), *lost]
        if method == "item/completed":
            item = params["item"]
            return self.were_answered() + self._settle(item["id"], item.get("status") != "declined")
        return self.were_answered() if method.startswith("item/") else []

    def were_answered(self) -> list[Observation]:
        keys, self.gone = self.gone, []
        return [RequestClosed(key, answered=True) for key in keys]

    def running(self, item_id: str) -> list[Observation]:
        """Settle our approval of this item, whose command is seen to run."""
        answered = self._resolved.get(item_id)
        return self._settle(item_id, ran=True) if answered and answered.approved else []

    def _resolve(self, request_id: int | str) -> list[Observation]:
        key = next((key for key, asked in self.by_key.items() if asked["id"] == request_id), None)
        if key is None:
            return []
        is_approval = self.by_key.pop(key)["method"] in _APPROVALS
        if (answered := self._unresolved.pop(key, None)) is None:
            self.gone.append(key)
            return self.were_answered() if is_approval else []
        if answered.item_id is None:
            return [RequestClosed(key), WriteSettled(answered.write_id, Delivery.DELIVERED)]
        self._resolved[answered.item_id] = answered
        return [RequestClosed(key)]

    def _settle(self, item_id: str, ran: bool) -> list[Observation]:
        if (answered := self._resolved.pop(item_id, None)) is None:
            return []
        if answered.approved == ran:
            return [WriteSettled(answered.write_id, Delivery.DELIVERED)]
        return [WriteSettled(answered.write_id, Delivery.NOT_DELIVERED, "overtaken")]
