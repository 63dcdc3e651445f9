"""One run of the rules on a watch: what they may know, and the effects that they ask for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from .commands import Caller, Hold, Write
from .enums import Capability
from .pages import Outcome, Page
from .policy import NO_CHECKS, Contract, Policy, Rule
from .watch import Watch


@dataclass(frozen=True)
class Presence:
    """What the operators have said with `here`, `away` and `mute`, for all threads."""

    here: bool = False
    away: bool = False  # neither is set until someone says so
    muted_until: float = 0
    here_until: float = 0  # zero for no end

    def is_here(self, now: float) -> bool:
        return self.here and not 0 < self.here_until <= now


@dataclass(frozen=True)
class Moment:
    """All that the rules may know of the world outside the watch."""

    now: float
    policy: Policy
    rule: Rule
    contract: Contract | None
    presence: Presence
    capabilities: frozenset[Capability]  # from the host's latest handshake
    attached: bool
    limit_resets_at: float | None  # when the host's exhausted usage limit ends, if it said
    holds_lease: Callable[[], bool]
    new_id: Callable[[], str]
    word: Callable[[str, Mapping[str, object]], str]  # renders a template for an agent
    before_restore: Callable[[str], bool] = lambda turn_id: False
    unsure_until: float = 0  # a cause seen by then may have been paged before a restore


class Event(StrEnum):
    """What the rules record in the journal. Each has a block in `templates/journal.j2`."""

    PAGED = "paged"
    REMINDED = "reminded"
    SNOOZED = "snoozed"
    ESCALATED = "escalated"
    CLOSED = "closed"
    QUIET = "quiet"
    NO_PROGRESS = "no_progress"
    RECOVERED = "recovered"
    BREACH = "breach"
    SOURCE = "source"
    BASELINE = "baseline"
    TURN_END = "checkpoint"
    DECISION = "decision"
    VERIFICATION = "verification"
    INSTRUCTION = "instruction"
    INTERVENTION = "intervention"
    DELIVERY = "delivery"
    REFUSED = "refused"
    JOINED = "joined"
    RENEWED = "renewed"
    HANDOFF = "handoff"
    HELD = "held"
    LAPSED = "lapsed"
    ACKNOWLEDGED = "acknowledged"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    DISMISSED = "dismissed"
    MUTED = "muted"
    UNMUTED = "unmuted"
    WATCHED = "watched"
    UNWATCHED = "unwatched"
    QUEUED = "queued"
    OBSTRUCTED = "obstructed"
    REOPENED = "reopened"
    PROMOTING = "promoting"
    PROMOTED = "promoted"
    DROPPED = "dropped"


@dataclass(frozen=True)
class Note:
    event: Event
    facts: dict[str, object]

    def with_words(self, filtered: Callable[[str], str]) -> "Note":
        """Filter the one fact that is free text: the note of a steer."""
        if "note" not in self.facts:
            return self
        return Note(self.event, self.facts | {"note": filtered(str(self.facts["note"]))})


@dataclass(frozen=True)
class Post:
    page: Page
    escalated: bool = False  # only the next people get it


@dataclass(frozen=True)
class Edit:
    page: Page


@dataclass(frozen=True)
class Remind:
    page: Page


@dataclass(frozen=True)
class Send:
    write: Write


@dataclass(frozen=True)
class Receipt:
    write: Write


Effect = Note | Post | Edit | Remind | Send | Receipt


@dataclass
class Step:
    watch: Watch
    moment: Moment
    effects: list[Effect] = field(default_factory=list)
    wake_at: float | None = None

    @property
    def now(self) -> float:
        return self.moment.now

    @property
    def contract(self) -> Contract:
        return self.moment.contract or NO_CHECKS

    @property
    def stall(self) -> float:
        return self.moment.rule.stall or self.moment.policy.stall

    @property
    def capabilities(self) -> frozenset[Capability]:
        return self.moment.capabilities.difference(self.watch.lacks)

    def defer_until(self, deadline: float) -> bool:
        """If `deadline` is still ahead, set a timer for another step then, and return True."""
        if self.now >= deadline:
            return False
        self.wake_at = min(self.wake_at or deadline, deadline)
        return True

    def defer_while_present(self) -> bool:
        """If a person is at the keyboard, set a timer for when that lapses, and return True."""
        presence = self.moment.presence
        here = presence.here and (not presence.here_until or self.defer_until(presence.here_until))
        return here or self.defer_until(self.watch.present_until)

    def note(self, event: Event, caller: Caller | None = None, /, **facts: object) -> None:
        who = {"by": caller.name, "channel": caller.channel} if caller else {}
        self.effects.append(Note(event, facts | who))

    def redraw(self, page: Page) -> None:
        """Bring the page up to date wherever it has been shown. A summary lists a quiet one."""
        if page.seen_at is not None or page.quiet or page.outcome:
            self.effects.append(Edit(page))

    def close(self, page: Page, outcome: Outcome) -> None:
        page.outcome = outcome
        self.redraw(page)

    def lapse(self, hold: Hold) -> None:
        self.watch.holds.remove(hold)
        self.note(Event.LAPSED, id=hold.id)
