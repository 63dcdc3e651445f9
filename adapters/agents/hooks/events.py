"""A hook's input, and what it says about a tool call, a request or a notification."""

import json
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field

from ....supervisor.model.observations import Activity
from ....supervisor.model.requests import LONGEST_REQUEST, Request, RequestKind
from ....templates.untrusted import storable
from .. import asking
from ..sanitizing import bounded, digest, named_terms, plain, table, tables, tool_call
from ..transcripts.tools import asked, kind_of_work

SHELL = "Bash"
FORM = "Elicitation"
REQUESTS = ("PermissionRequest", FORM)
MOST_RULES, LONGEST_RULE = 5, 200
PERSON_CAUSES = ("", "user", "sdk")  # Claude Code names a prompt's source only for some accounts

# Some of Claude Code's dialogs fire no hook of their own, only a notification.
IDLE_NOTIFICATION = "idle_prompt"
DIALOG_NOTIFICATIONS = {
    "permission_prompt",  # also when a sandboxed command asks for the network
    "worker_permission_prompt",
    "elicitation_dialog",
    "elicitation_url_dialog",
    "agent_needs_input",
}
IGNORED_NOTIFICATIONS = {
    "agent_completed",
    "auth_storage_failure",
    "auth_success",
    "computer_use_enter",
    "computer_use_exit",
    "elicitation_complete",
    "elicitation_response",
    "plugin_notification",
    "push_notification",
    # The usage limit has its page already, and a turn that resumes fires its own hooks.
    "quota_auto_resume_disabled",
    "quota_auto_resume_fired",
    "quota_auto_resume_stale",
}

_OF_A_TOOL = ("PreToolUse", *REQUESTS, "PostToolUse", "PostToolUseFailure")
_OF_A_TURN = ("UserPromptSubmit", *_OF_A_TOOL, "Stop", "StopFailure")
_EDITING = ("Edit", "MultiEdit", "Write", "NotebookEdit", "apply_patch")
_AUTOMATIC_PROMPTS = ("<task-notification>", "[Threadwarden ")

# With the length in it, the pattern would compile to 12 MiB.
Id = Annotated[str, Field(pattern=r"^[\w.:-]+$", max_length=128)]
MaybeId = Annotated[Id | None, BeforeValidator(lambda given: given or None)]
Text = Annotated[str, BeforeValidator(lambda text: storable(text) if isinstance(text, str) else "")]


class Event(BaseModel, frozen=True, defer_build=True):
    """The hook program adds the first group of fields. The agent gives the rest."""

    id: str  # the name of the event's file
    at: float
    pid: int
    env: dict[str, str] = {}
    waker: bool = False  # from the hook that waits in the background to wake an idle TUI
    rejoined: bool = False  # the hook has outlived a bot, which handled the event already
    transcript_size: int = 0
    cut: bool = False  # the request was too long to pass on whole

    name: str = Field(validation_alias="hook_event_name")
    session_id: Id
    cwd: Annotated[str, Field(pattern=r"^/[^\x00]*$", max_length=4096)]
    turn: MaybeId = Field(None, validation_alias=AliasChoices("turn_id", "prompt_id"))
    agent_id: MaybeId = None  # of a sub-agent
    transcript_path: Annotated[Text, AfterValidator(lambda path: path.replace("\0", ""))] = ""
    prompt: Text = ""
    tool_name: Text = ""
    tool_use_id: Text = ""
    tool_input: Any = None
    tool_response: Text = ""
    words: Text = Field("", validation_alias="last_assistant_message")
    stop_hook_active: Annotated[bool, BeforeValidator(bool)] = False
    background_tasks: Any = None
    session_crons: Any = None
    error: Text = ""
    reason: Text = ""
    cause: Text = Field("", validation_alias="source")  # of a start, a prompt or an interrupt
    permission_mode: Text = ""
    notification_type: Text = ""
    message: Text = ""  # of a notification or a form
    mcp_server_name: Text = ""
    url: Text = ""
    requested_schema: Any = None
    permission_suggestions: Any = None

    @property
    def origin(self) -> str:
        return self.agent_id or self.session_id

    @property
    def reconnects(self) -> bool:
        """Whether the hook calls again until a bot answers, so that its file need not be read."""
        return self.waker or self.rejoined

    @property
    def of_a_turn(self) -> bool:
        """Whether the event shows the main agent at work, and not just an open session."""
        return self.name in _OF_A_TURN and not (self.agent_id or self.reconnects)

    @property
    def by_person(self) -> bool:
        """Whether this is a prompt that a person sent, as far as the event itself shows."""
        typed = self.cause in PERSON_CAUSES and not self.prompt.startswith(_AUTOMATIC_PROMPTS)
        return self.name == "UserPromptSubmit" and typed

    @property
    def fingerprint(self) -> str:
        """Matches a request with the end of its tool call, since the two share no id."""
        tool, arguments = self.tool_name or self.mcp_server_name, table(self.tool_input)
        if tool in (SHELL, *_EDITING, *asking.TOOLS):  # their dialogs add to the input
            arguments = {name: arguments.get(name) for name in ("command", "file_path")}
        return digest(self.origin, tool, json.dumps(arguments, sort_keys=True))

    def as_finished_call(self, failed: bool = False) -> Activity:
        tool, failed = self.tool_name, failed or self.name == "PostToolUseFailure"
        what = self.name != "PreToolUse" and asked(tool, self.tool_input)
        call = tool_call(*what, self.error or self.tool_response) if what else None
        return Activity(kind_of_work(tool, self.tool_input), tool == SHELL, failed, call)

    def as_request(self, cwd: str) -> Request:
        """What a person is asked to approve or answer. `cwd` is the thread's folder."""
        unknown = Request(digest(self.id), RequestKind.OTHER, self.origin, complete=not self.cut)
        tool, arguments = self.tool_name, dict(table(self.tool_input))
        if self.name == FORM:
            return self._as_form(unknown)
        if tool in asking.TOOLS:
            return asking.request(unknown, tool, arguments)
        if not tool:
            return replace(unknown, text=self.message[:LONGEST_REQUEST])
        terms: dict[str, object] = {"folder": self.cwd if self.cwd != cwd else None}
        if tool in (SHELL, "apply_patch") and isinstance(arguments.get("command"), str):
            text, terms["reason"] = arguments.pop("command"), arguments.pop("description", None)
            terms["arguments"] = arguments
        else:
            shown = [f"{name}: {plain(value)}" for name, value in arguments.items()]
            text = "\n".join([tool, *(shown or [plain(self.tool_input)])])
        kind = RequestKind.FILE_CHANGE if tool in _EDITING else RequestKind.CONFIRMATION
        kind = RequestKind.COMMAND if tool == SHELL else kind
        rules = (f"{rule['toolName']}({rule['ruleContent']})" for rule in self.session_rules)
        known = replace(unknown, kind=kind, takes_reason=True, for_thread=plain(", ".join(rules)))
        return bounded(replace(known, text=plain(text), terms=named_terms(**terms)))

    @property
    def session_rules(self) -> list[dict[str, str]]:
        """The rules that Claude Code suggests for a command, except any that allows them all."""
        suggested = tables(self.permission_suggestions) if self.tool_name == SHELL else []
        allowing = [
            each
            for each in suggested
            if (each.get("type"), each.get("behavior")) == ("addRules", "allow")
        ]
        return [
            {"toolName": SHELL, "ruleContent": content}
            for each in allowing
            for rule in tables(each.get("rules"))
            if rule.get("toolName") == SHELL and isinstance(content := rule.get("ruleContent"), str)
            if content.strip(" :*") and len(content) <= LONGEST_RULE
        ][:MOST_RULES]

    def _as_form(self, unknown: Request) -> Request:
        text = "\n".join(filter(None, (self.message, self.url)))
        about = replace(unknown, text=text, terms=(("tool", self.mcp_server_name),))
        try:
            return bounded(asking.form(about, None if self.url else self.requested_schema))
        except (KeyError, TypeError, AttributeError):
            return bounded(asking.form(about, None))

    def mid_turn_questions(self) -> list[Request]:
        if self.tool_name not in asking.MID_TURN or self.name != "PostToolUse":
            return []
        given, call_id = table(self.tool_input), self.tool_use_id or self.id
        message = plain(given.get("message"))
        return asking.mid_turn(self.session_id, call_id, given.get("questions"), message)
