"""What a caller asks for, and the record of a write that passed the gates."""

import hashlib
from dataclasses import dataclass, field

from .enums import Action, Delivery, HoldReason, Reason, WhyHeld
from .requests import Answer, RequestKind
from .revisions import Acknowledged, Delta
from .verbs import Verb
from .work import HandoffInstruction


@dataclass(frozen=True)
class Command:
    """A verb with its arguments, as someone typed it or as it is stored behind a button."""

    verb: Verb
    thread: str | None = None
    reason: Reason | None = None
    key: str | None = None
    text: str = ""  # an answer, a steer's note, a delta, or why a skill is handed over
    more_threads: tuple[str, ...] = ()
    skill: str | None = None
    contract: str | None = None
    seconds: float | None = None
    send: bool = False
    project: str | None = None
    flags: tuple[tuple[str, str], ...] = ()  # the other options, by name
    renew: bool = False  # renew the grant first
    # What the person was looking at. The command is refused once that has changed.
    page: str | None = None
    revision: int | None = None
    turn: str | None = None

    def values(self, flag: str) -> tuple[str, ...]:
        return tuple(value for name, value in self.flags if name == flag)


@dataclass(frozen=True)
class Caller:
    channel: str
    user: str
    name: str
    message: str | None = None  # where a receipt should be posted as a reply
    person: bool = True

    @property
    def another_agent(self) -> bool:
        """Whether the caller is neither a person nor the bot's own automation."""
        return not self.person and self.channel != SUPERVISOR.channel


WATCHDOG = Caller(channel="bot", user="watchdog", name="the watchdog", person=False)
SUPERVISOR = Caller(channel="bot", user="supervisor", name="the supervisor", person=False)


@dataclass(frozen=True)
class Skill:
    name: str
    path: str
    description: str
    digest: str | None = None  # of all its text; empty if unreadable, None on another machine

    @property
    def names(self) -> list[str]:
        """The skill's own name, and its folder's, which shows in a command that reads it."""
        return [self.name, *self.path.split("/")[-2:-1]]


@dataclass(frozen=True)
class Hold:
    """A message that waits for `approve-handoff`, word for word."""

    id: str
    action: Action  # how it would be sent
    turn: str
    text: str
    by: str
    skill: Skill | None = None
    why: WhyHeld = HoldReason.NONE
    private: bool = False  # it quotes the thread, so it is an excerpt


@dataclass
class Write:
    id: str
    action: Action
    sent_as: Action  # see `Cause.sent_as`
    reason: str  # a `Reason`, or the id of the decision that an automatic write cites
    key: str
    nonce: str
    caller: Caller
    at: float
    turn: str | None
    note: str = ""
    answer: Answer | None = None
    hold: Hold | None = None
    instruction: HandoffInstruction | None = None
    delta: Delta | None = None
    acknowledged: Acknowledged | None = None
    transitions: int | None = None  # `Watch.transitions` when the write was made
    delivery: Delivery = Delivery.RESERVED
    why: str = ""  # names what went wrong with the delivery
    dismissed: bool = False
    pages: list[str] = field(default_factory=list)  # the ids of the pages that it closed

    @property
    def in_flight(self) -> bool:
        return self.delivery in (Delivery.RESERVED, Delivery.ACCEPTED)

    @property
    def approves_plan(self) -> bool:
        answer = self.answer
        return bool(answer and answer.approve and answer.request.kind is RequestKind.PLAN)

    @property
    def awaits_acknowledgement(self) -> bool:
        lost = self.delivery is Delivery.NOT_DELIVERED
        return self.action is Action.SEND_DELTA and not (self.acknowledged or lost)

    @property
    def fingerprint(self) -> str:
        if self.delta:
            return self.delta.payload_fingerprint
        payload = (
            self.sent_as,
            str(self.reason),  # a `Reason` comes back from the state as a plain string
            self.nonce,
            self.note,
            self.answer,
            self.hold,
            self.instruction,
        )
        return hashlib.sha256(ascii(payload).encode()).hexdigest()[:16]
