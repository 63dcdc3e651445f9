"""What an agent waits for a person to answer, in a form common to all agents."""

import math
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from .enums import ErrorCode, Refusal

LONGEST_REQUEST = 20_000
APPROVE, DENY = "approve", "deny"
ASK_AGAIN = "approve?"  # the first press on a risky command, which only brings up the second
SAY_WHY = "deny?"  # a press that sends nothing, and makes the next reply a denial's reason
_DENIAL = re.compile(r"(?is)(?:(?:deny|decline)\b[\s,:;.–—-]+|no ?[,:;.–—-]+\s*)(\S.*)")
_DECISIONS = {APPROVE: True, "allow": True, "yes": True, DENY: False, "decline": False, "no": False}

Value = bool | int | float | str


class RequestKind(StrEnum):
    COMMAND = "command"
    FILE_CHANGE = "file_change"
    PERMISSIONS = "permissions"
    CONFIRMATION = "confirmation"  # a tool's yes or no
    PLAN = "plan"  # to approve, or to send back with what should change
    INPUT = "input"
    FORM = "form"  # a tool's questions, which may also be declined
    QUESTION = "question"  # the turn ended by asking; the answer starts the next
    MESSAGE = "message"  # sent to a person in mid-turn; it may want no reply
    OTHER = "other"  # only the agent's own interface can answer it


APPROVALS = frozenset(
    {
        RequestKind.COMMAND,
        RequestKind.FILE_CHANGE,
        RequestKind.PERMISSIONS,
        RequestKind.CONFIRMATION,
        RequestKind.PLAN,
    }
)


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    options: tuple[str, ...] = ()
    free_text: bool = True
    secret: bool = False
    multiple: bool = False  # several options may apply; the answer joins them with ", "
    type: Literal["string", "integer", "number", "boolean"] = "string"


@dataclass(frozen=True)
class Request:
    key: str  # stable across reconnects, unlike the host's own request id
    kind: RequestKind
    origin: str  # the thread that asks: the watched one or a sub-agent of it
    text: str = ""  # all that an approval would allow
    complete: bool = True  # false when `text` falls short of that
    terms: tuple[tuple[str, str], ...] = ()  # named, such as the folder or the reason given
    questions: tuple[Question, ...] = ()
    keyboard_only: bool = False  # nothing waits that could carry an answer to the agent
    blocking: bool = True  # false if the agent works on, or has ended its turn with it
    dangers: tuple[str, ...] = ()  # the kinds of risk in a command
    unsandboxed: bool = False  # approving lets the command run outside the sandbox
    takes_reason: bool = False  # a denial can say why
    for_thread: str = ""  # what the agent offers to allow for the rest of the thread

    @property
    def holds_turn(self) -> bool:
        """Whether the host waits for a reply. Other requests are answered with a message."""
        return self.blocking and self.kind is not RequestKind.QUESTION

    @property
    def mid_turn(self) -> bool:
        return not self.blocking and self.kind in (RequestKind.INPUT, RequestKind.MESSAGE)

    @property
    def takes_words(self) -> bool:
        asks = bool(self.questions) or self.kind is RequestKind.PLAN
        return asks and not (self.secret or self.keyboard_only)

    @property
    def deniable(self) -> bool:
        return self.blocking and (self.kind in APPROVALS or self.kind is RequestKind.FORM)

    @property
    def secret(self) -> bool:
        return any(question.secret for question in self.questions)


@dataclass(frozen=True)
class Answer:
    request: Request
    approve: bool = True
    values: tuple[Value, ...] = ()  # in the order of the questions; for a refusal, why
    for_thread: bool = False

    @property
    def finished(self) -> bool:
        return not self.approve or len(self.values) == len(self.request.questions)


def as_denial(typed: str) -> str:
    """Read a reply as the reason for a denial. Only "approve" itself still approves."""
    word = typed.strip().rstrip(".!").casefold()
    decides = word == APPROVE or _DECISIONS.get(word) is False or _DENIAL.fullmatch(typed.strip())
    return typed if decides else f"{DENY}: {typed}"


def read_answer(request: Request, earlier: tuple[Value, ...], typed: str, readable: bool) -> Answer:
    """Take `typed` as a decision, or as the answer to the question after the `earlier` ones."""
    if request.keyboard_only:
        raise Refusal(ErrorCode.NOT_WARRANTED, "keyboard_only")
    word = typed.strip().rstrip(".!").casefold()
    if request.kind in APPROVALS:
        decides = _DECISIONS.get(word) or (word in _DECISIONS and request.deniable)
        if request.kind is RequestKind.PLAN and not decides:
            return Answer(request, approve=False, values=(typed.strip(),))
        if word not in _DECISIONS and (denial := _DENIAL.fullmatch(typed.strip())):
            if not request.takes_reason:
                raise Refusal(ErrorCode.NOT_WARRANTED, "takes_no_reason")
            return Answer(request, approve=False, values=(denial[1],))
        if word not in _DECISIONS:
            raise Refusal(ErrorCode.INVALID_ARGUMENT, "approve_or_deny")
        if _DECISIONS[word] and not (readable and request.complete):
            raise Refusal(ErrorCode.NOT_WARRANTED, "not_readable")
        return Answer(request, _DECISIONS[word])
    if request.deniable and word == DENY:
        return Answer(request, approve=False)
    if request.secret:
        raise Refusal(ErrorCode.NOT_WARRANTED, "secret")
    if not request.questions:
        raise Refusal(ErrorCode.NOT_WARRANTED, "keyboard_only")
    return Answer(
        request, values=(*earlier, _value(request.questions[len(earlier)], typed.strip()))
    )


def _value(question: Question, typed: str) -> Value:
    if typed not in question.options:
        typed = next((o for o in question.options if o.casefold() == typed.casefold()), typed)
    if not question.free_text and typed not in question.options:
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "not_an_option")
    if question.type == "string":
        return typed
    if question.type == "boolean":
        return _DECISIONS[typed.casefold()]
    try:
        number = int(typed) if question.type == "integer" else float(typed)
        if math.isfinite(number):
            return number
    except (ValueError, OverflowError):
        pass
    raise Refusal(ErrorCode.INVALID_ARGUMENT, "not_a_number", type=question.type)
