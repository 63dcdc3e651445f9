"""What an agent adapter can tell the rules. No wire format gets past these."""

from dataclasses import dataclass
from enum import Enum, auto

from ..reading.labels import Label
from .enums import Capability, Delivery, Failure, Sight, TurnStatus
from .requests import Request


@dataclass(frozen=True)
class TurnReport:
    id: str
    status: TurnStatus
    ended_at: float | None = None
    failure: Failure | None = None
    last_words: str = ""  # the final message, or the error's
    plan: str = ""  # that it ends with, for a person to approve
    planning: bool = False  # it ran in plan mode, so it claims no work
    asked: tuple[Request, ...] = ()  # in mid-turn, and not answered since
    answered: tuple[str, ...] = ()  # keys of such requests, of this turn or an earlier one
    person_messages: tuple[str, ...] = ()
    acted: bool = False  # it ran a command or changed a file
    review: bool = False
    aside: bool = False  # the owner's own shell command, or a compaction: no turn of the agent's
    tentative: bool = False  # it runs, and has yet to show that it is no aside
    abandoned: bool = False  # it is unfinished, and known to run in no process
    length: int = 0  # of the final message, before it was cut down to `last_words`
    stated: Label | None = None  # by the agent itself, in a checkpoint block
    waits: bool = False  # background work of its own may wake it


@dataclass(frozen=True)
class Snapshot:
    """The thread as it is now. It overrules whatever we believed."""

    sight: Sight
    cwd: str
    title: str | None
    turn: TurnReport | None
    write_ids: frozenset[str] = frozenset()  # of our messages in its recent turns
    baseline: bool = False  # what has ended did so before we looked
    said: tuple[str, ...] = ()  # as for `Said`, in its recent turns
    skills: tuple[str, ...] = ()  # as for `SkillUsed`


@dataclass(frozen=True)
class SightChanged:
    sight: Sight


@dataclass(frozen=True)
class Reach:
    """What the source cannot do for this thread from now on, and the agent's process."""

    lacks: frozenset[Capability] = frozenset()
    pid: int | None = None


@dataclass(frozen=True)
class TurnStarted:
    id: str
    tentative: bool = False  # as in a report


@dataclass(frozen=True)
class TurnConfirmed:
    """A tentative turn is the agent's."""


@dataclass(frozen=True)
class TurnEnded:
    turn: TurnReport


@dataclass(frozen=True)
class PersonSpoke:
    digest: str


@dataclass(frozen=True)
class Said:
    """A message of the agent's own that may acknowledge a delta."""

    text: str


@dataclass(frozen=True)
class SkillUsed:
    name: str  # of the skill, or of its folder


class Doing(Enum):
    TALKING = auto()
    RETRYING = auto()  # the model is out of reach
    STARTED_COMMAND = auto()
    PRINTING = auto()
    READ = auto()
    WROTE = auto()
    TESTED = auto()


@dataclass(frozen=True)
class ToolCall:
    """A finished call. Two have the same digest if they asked and got the same."""

    text: str  # the command, or the tool's name
    digest: str


@dataclass(frozen=True)
class Activity:
    doing: Doing
    ends_command: bool = False
    failed: bool = False
    call: ToolCall | None = None


@dataclass(frozen=True)
class RequestOpened:
    request: Request


@dataclass(frozen=True)
class RequestClosed:
    key: str
    answered: bool = False  # someone else was seen to answer it


@dataclass(frozen=True)
class RequestsListed:
    """All that `origin` still waits for, after a time in which we could not see it."""

    origin: str
    keys: frozenset[str] = frozenset()


@dataclass(frozen=True)
class WriteSettled:
    id: str
    delivery: Delivery
    why: str = ""


@dataclass(frozen=True)
class GoalChanged:
    active: bool
    paused: bool = False


@dataclass(frozen=True)
class Renamed:
    title: str | None


@dataclass(frozen=True)
class TokensUsed:
    total: int
    last: int


Observation = (
    Snapshot
    | SightChanged
    | Reach
    | TurnStarted
    | TurnConfirmed
    | TurnEnded
    | PersonSpoke
    | Said
    | SkillUsed
    | Activity
    | RequestOpened
    | RequestClosed
    | RequestsListed
    | WriteSettled
    | GoalChanged
    | Renamed
    | TokensUsed
)
