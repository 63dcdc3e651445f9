"""A cause is something material that stands on a thread; its page is how we tell of it."""

from dataclasses import dataclass
from enum import StrEnum

from .commands import Hold, Verb
from .enums import Action
from .evidence import Verification
from .requests import Request, Value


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


WAITS_ON_A_PERSON = frozenset(
    {PageKind.APPROVAL, PageKind.INPUT, PageKind.QUESTION, PageKind.HANDOFF, PageKind.REVIEW}
)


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


@dataclass(frozen=True)
class Cause:
    key: str  # the transition's fingerprint: one key, one page
    kind: PageKind
    since: float
    detail: str = ""  # a named variant, such as the class of a failure
    excerpt: str = ""  # the agent's words, for channels that take them
    request: Request | None = None
    hold: Hold | None = None
    verification: Verification | None = None
    action: Action | None = None  # the write that went astray, or that a grant stopped
    grace: float = 0  # it often mends itself, so it pages no sooner than this
    prompt: bool = False  # a person asked for it, so nothing delays it but `mute`
    shared: str | None = None  # the same on every thread that this cause has hit
    count: int = 0  # of the files in a breach, or the repeats in a loop
    turn_ended: bool = False  # and so an answer starts the next
    withheld: bool = False  # its node shares none of the agent's words

    def sent_as(self, action: Action) -> Action:
        """A hold goes as its own action, and an answer that no host waits for as a message."""
        if action is Action.APPROVE_HANDOFF and self.hold:
            return self.hold.action
        if action is Action.ANSWER and self.request and not self.request.holds_turn:
            steers = self.request.mid_turn and not self.turn_ended
            return Action.STEER if steers else Action.CONTINUE
        return action


@dataclass(frozen=True)
class Outcome:
    what: str
    by: str = ""


@dataclass
class Page:
    id: str
    cause: Cause
    offers: tuple[Action, ...] = ()
    revision: int = 0  # buttons of an earlier revision are stale
    answers: tuple[Value, ...] = ()  # to the first of several questions
    posted_at: float | None = None
    seen_at: float | None = None  # first paged, or shown on request
    reminded_at: float | None = None
    reminders: int = 0
    quiet: Quiet | None = None
    outcome: Outcome | None = None

    @property
    def settled(self) -> bool:
        """Dealt with. A page that was only dismissed can still be answered."""
        return self.outcome is not None and self.quiet is not Quiet.DISMISSED

    def takes(self, verb: Verb | Action) -> bool:
        if verb in (Verb.ACCEPT, Verb.REJECT):
            return self.cause.kind is PageKind.REVIEW
        return bool(self.cause.request if verb == Verb.ANSWER else self.cause.hold)
