"""What a hook leaves for us: the agent's input, and what the hook program adds to it."""

from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field

from ....templates.untrusted import storable

_OF_A_TOOL = ("PreToolUse", "PermissionRequest", "Elicitation", "PostToolUse", "PostToolUseFailure")
_OF_A_TURN = ("UserPromptSubmit", *_OF_A_TOOL, "Stop", "StopFailure")


Id = Annotated[str, Field(pattern=r"^[\w.:-]{1,128}$")]
MaybeId = Annotated[Id | None, BeforeValidator(lambda given: given or None)]
Text = Annotated[str, BeforeValidator(lambda text: storable(text) if isinstance(text, str) else "")]


class Event(BaseModel, frozen=True, defer_build=True):
    id: str  # the name of its file
    at: float
    pid: int
    env: dict[str, str] = {}
    waker: bool = False  # from the hook that waits in the background to wake an idle TUI
    rejoined: bool = False  # its hook has outlived a bot, which heard it already
    transcript_size: int = 0
    cut: bool = False  # what it asks was too long to pass on whole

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

    @property
    def origin(self) -> str:
        return self.agent_id or self.session_id

    @property
    def of_a_turn(self) -> bool:
        """Whether it shows the agent itself at work, and not just an open session."""
        return self.name in _OF_A_TURN and not (self.agent_id or self.waker or self.rejoined)
