"""One move of the rules: a watch, the moment, and the effects that must be stored with it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from .commands import Write
from .contract import Contract
from .enums import Capability
from .pages import Page
from .policy import Policy, Rule
from .watch import Watch


@dataclass(frozen=True)
class Presence:
    """What the operators have said of themselves, for all threads."""

    here: bool = False
    away: bool = False  # said outright; neither is set until someone says so
    muted_until: float = 0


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


@dataclass(frozen=True)
class Note:
    """A line for the journal. `event` names its wording in `templates/journal.j2`."""

    event: str
    facts: dict[str, object]


@dataclass(frozen=True)
class Post:
    page: Page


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
        assert self.moment.contract
        return self.moment.contract

    @property
    def capabilities(self) -> frozenset[Capability]:
        return self.moment.capabilities.difference(self.watch.lacks)

    @property
    def person_present(self) -> bool:
        return self.moment.presence.here or not self.reached(self.watch.present_until)

    def note(self, event: str, **facts: object) -> None:
        self.effects.append(Note(event, facts))

    def reached(self, deadline: float) -> bool:
        """Whether it is time; if not, the watch is woken when it is."""
        if self.now >= deadline:
            return True
        self.wake_at = min(self.wake_at or deadline, deadline)
        return False
