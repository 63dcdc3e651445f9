"""A cause is something on a thread that a person should know of. A page tells them of it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NewType

from .commands import Hold
from .enums import Action, Delivery, Failure, Reason, Sight
from .evidence import Verification
from .requests import Request, RequestKind, Value
from .task import Obstacle, Wait
from .verbs import Verb
from .work import Caveat, EndReason


class PageKind(StrEnum):
    APPROVAL = "approval"
    INPUT = "input"
    QUESTION = "question"
    HANDOFF = "handoff"
    FAILED = "failed"
    LOST = "lost"
    UNDELIVERED = "undelivered"
    STALLED = "stalled"
    LOOP = "loop"
    ENDED = "ended"
    VERIFIED = "verified"
    REVIEW = "review"
    REJECTED = "rejected"
    BREACH = "breach"
    TASK = "task"  # something has stopped a task's start or its promotion


WAITS_ON_A_PERSON = frozenset(
    {PageKind.APPROVAL, PageKind.INPUT, PageKind.QUESTION, PageKind.HANDOFF, PageKind.REVIEW}
    | {PageKind.TASK}
)
NEEDS_A_PERSON = frozenset(PageKind) - {PageKind.ENDED, PageKind.VERIFIED, PageKind.LOST}
ENDINGS = frozenset({PageKind.FAILED, PageKind.ENDED, PageKind.VERIFIED, PageKind.REJECTED})


class Quiet(StrEnum):
    """Why something has not paged."""

    AFTER = "paging_after"
    GRACE = "grace"
    GOAL = "goal_active"
    MUTED = "muted"
    PRESENT = "person_present"
    QUIET_HOURS = "quiet_hours"
    SUMMARISED = "in_summary"
    DISMISSED = "dismissed"
    DEALT_WITH = "dealt_with"
    TOO_MANY = "too_many"
    BASELINE = "baseline"
    INTERRUPTED = "owner_interrupt"
    ABORTED = "aborted"


class StallCause(StrEnum):
    MODEL_UNREACHABLE = "model_unreachable"
    COMMAND_SILENT = "command_silent"
    ONLY_READING = "excessive_read_only"
    NO_RECENT_WORK = "no_productive_timeout"
    NO_WORK_YET = "no_productive_ever"
    ABORTED = "aborted"  # by the watchdog


class LoopKind(StrEnum):
    FAILING = "failing"
    POLLING = "polling"
    GOAL = "goal"


class Variant(StrEnum):
    """A page that reports other evidence than the rest of its kind."""

    PLAN = "plan"
    MESSAGE = "message"
    CUT = "cut"
    AGENT_ABORT = "agent_abort"
    NO_RESULT = "no_result"
    NO_WORK = "no_work"
    ADMISSION = "admission"
    INSTRUCTION = "instruction"
    NOT_DELIVERED = "not_delivered"
    UNACKNOWLEDGED = "unacknowledged"


# A write's delivery and what went wrong with it, as in "not-delivered:turn_ended".
WriteProblem = NewType("WriteProblem", str)
# Some of these enums share values, so compare a detail with `==`, never with `is`.
Detail = (
    RequestKind
    | EndReason
    | Failure
    | Reason
    | Sight
    | StallCause
    | LoopKind
    | Variant
    | Obstacle
    | Wait
    | WriteProblem
)


@dataclass(frozen=True)
class Cause:
    key: str  # a cause gets one page for as long as its key stays the same
    kind: PageKind
    since: float
    detail: Detail = EndReason.NONE
    excerpt: str = ""  # the agent's words, for channels that take them
    request: Request | None = None
    hold: Hold | None = None
    verification: Verification | None = None
    action: Action | None = None  # the write that went astray, or that a grant stopped
    grace: float = 0  # it often clears by itself, so it pages no sooner than this
    prompt: bool = False  # a person asked for it, so nothing delays it but `mute`
    shared: str | None = None  # the same on every thread that this cause has hit
    count: int = 0  # of the files in a breach, or the repeats in a loop
    turn_ended: bool = False  # so an answer starts the next turn
    withheld: bool = False  # its node shares none of the agent's words
    caveat: Caveat | None = None

    @property
    def mid_turn(self) -> bool:
        return self.request is not None and self.request.mid_turn

    @property
    def variant(self) -> Variant | PageKind:
        match self.kind, self.detail:
            case (
                (PageKind.APPROVAL, RequestKind.PLAN)
                | (PageKind.QUESTION, RequestKind.MESSAGE)
                | (PageKind.FAILED, Failure.CUT)
                | (PageKind.ENDED, Variant.AGENT_ABORT | EndReason.NO_WORK)
            ):
                return Variant(self.detail)
            case PageKind.QUESTION, _ if self.caveat and self.caveat.grave:
                return Variant.ADMISSION
            case PageKind.ENDED, _ if self.verification:
                return Variant.NO_RESULT
            case PageKind.HANDOFF, _ if self.hold and self.hold.why:
                return Variant.INSTRUCTION
            case PageKind.UNDELIVERED, problem if problem.startswith(Delivery.NOT_DELIVERED):
                return Variant.NOT_DELIVERED
            case PageKind.UNDELIVERED, problem if problem.startswith(Delivery.DELIVERED):
                return Variant.UNACKNOWLEDGED
        return self.kind

    def sent_as(self, action: Action) -> Action:
        """How `action` reaches the agent. An answer that no host waits for goes as a message."""
        if action is Action.APPROVE_HANDOFF and self.hold:
            return self.hold.action
        if action is Action.ANSWER and self.request and not self.request.holds_turn:
            steers = self.request.mid_turn and not self.turn_ended
            return Action.STEER if steers else Action.CONTINUE
        return action.usually_sent_as


class Resolution(StrEnum):
    """How a page was closed, unless by a plain `Action`."""

    # By a command.
    APPROVED = "approved"
    DENIED = "denied"
    ANSWERED = "answered"
    SENT_BACK = "sent_back"
    DISMISSED = "dismissed"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    REOPENED = "reopened"
    PROMOTED = "promoted"
    DROPPED = "dropped"
    # By what happened on the thread.
    ANSWERED_ELSEWHERE = "answered_elsewhere"
    WITHDRAWN = "withdrawn"
    VERIFYING = "verifying"
    CUT = "cut"
    RECOVERED = "recovered"
    TURN_ENDED = "turn_ended"
    LOOP_ENDED = "loop_ended"
    FOUND = "found"
    LAPSED = "lapsed"
    TAKEN_UP = "taken_up"
    SETTLED = "settled"
    UNDONE = "undone"
    MOVED_ON = "moved_on"
    UNWATCHED = "unwatched"


@dataclass(frozen=True)
class Outcome:
    what: Resolution | Action
    by: str = ""


@dataclass
class Page:
    id: str
    cause: Cause
    offers: tuple[Action, ...] = ()
    task_offers: tuple[Verb, ...] = ()
    takes_note: bool = False  # a Reject may say why
    revision: int = 0  # buttons of an earlier revision are stale
    answers: tuple[Value, ...] = ()  # those given so far, if the request has several questions
    asked_again: bool = False  # a risky command has had its first press
    wants_reason: bool = False  # "Deny and say why" has been pressed
    posted_at: float | None = None
    seen_at: float | None = None  # first paged, or shown on request
    maybe_repeat: bool = False  # the state that a restore replaced may have paged it
    reminded_at: float | None = None
    reminders: int = 0
    snoozed_until: float = 0
    escalations: int = 0  # how many of its rule's escalations have been paged
    repeats: int = 0  # how often it was posted again, after a snooze or for an escalation
    repeated_at: float = 0
    quiet: Quiet | None = None
    outcome: Outcome | None = None

    @property
    def settled(self) -> bool:
        """Whether it is closed for good. A page that was only dismissed can still be answered."""
        return self.outcome is not None and self.quiet is not Quiet.DISMISSED

    @property
    def snoozable(self) -> bool:
        return self.cause.kind in NEEDS_A_PERSON

    def takes(self, verb: Verb | Action) -> bool:
        if verb in (Verb.ACCEPT, Verb.REJECT):
            return self.cause.kind is PageKind.REVIEW
        if verb == Verb.APPROVE_FOR_THREAD:
            return bool(self.cause.request and self.cause.request.for_thread)
        if verb == Verb.REOPEN:
            return verb in self.task_offers
        if verb == Verb.INSTRUCT:
            return self.cause.kind in ENDINGS
        return bool(self.cause.request if verb == Verb.ANSWER else self.cause.hold)
