"""What an agent adapter can tell the rules. The rules never see an agent's own format."""

from dataclasses import dataclass
from enum import Enum, auto

from ..reading.labels import Label
from .enums import Capability, Delivery, Failure, Sight, TurnStatus
from .recent import PlanItem, PlanStatus
from .requests import Request


@dataclass(frozen=True)
class TurnReport:
    id: str
    status: TurnStatus
    ended_at: float | None = None
    failure: Failure | None = None
    last_words: str = ""  # the final message, or the error's
    plan: str = ""  # a plan that the turn ends with, for a person to approve
    planning: bool = False  # it ran in plan mode, so it claims no work
    asked: tuple[Request, ...] = ()  # questions asked in mid-turn that are still unanswered
    answered: tuple[str, ...] = ()  # keys of such requests, of this turn or an earlier one
    person_messages: tuple[str, ...] = ()
    acted: bool = False  # it ran a command or changed a file
    review: bool = False
    aside: bool = False  # it is the owner's shell command or a compaction, not the agent's turn
    tentative: bool = False  # it is running, and may still prove to be an aside
    abandoned: bool = False  # it is unfinished, and known to run in no process
    length: int = 0  # of the final message, before it was cut down to `last_words`
    stated: Label | None = None  # the label that the agent gave itself, in a status block
    waits: bool = False  # background work of its own may wake it


@dataclass(frozen=True)
class Snapshot:
    """The thread as it is now. It overrules what the watch says."""

    sight: Sight
    cwd: str
    title: str | None
    turn: TurnReport | None
    write_ids: frozenset[str] = frozenset()  # the writes that appear in its recent turns
    baseline: bool = False  # any ended turn had ended before the watch began
    said: tuple[str, ...] = ()  # as for `Said`, in its recent turns
    skills: tuple[str, ...] = ()  # as for `SkillUsed`
    start_commit: str | None = None  # at which the thread began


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
    tentative: bool = False  # see `TurnReport`


@dataclass(frozen=True)
class TurnConfirmed:
    """The tentative turn has proved to be the agent's own."""


@dataclass(frozen=True)
class TurnEnded:
    turn: TurnReport


@dataclass(frozen=True)
class PersonSpoke:
    digest: str


@dataclass(frozen=True)
class Prompted:
    """The gist of a person's message."""

    text: str
    first: bool = False  # it began the thread, and may be long past


@dataclass(frozen=True)
class Planned:
    """The agent's checklist, or more items for it."""

    items: tuple[PlanItem, ...]
    adds: bool = False


@dataclass(frozen=True)
class PlanItemMoved:
    number: int  # from 1
    status: PlanStatus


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
    """A finished tool call. Calls with the same input and output have the same digest."""

    text: str  # the command, or the tool's name
    digest: str
    gist: str = ""


@dataclass(frozen=True)
class Activity:
    doing: Doing
    ends_command: bool = False
    failed: bool = False
    call: ToolCall | None = None
    command: str = ""  # the gist of one that has started


@dataclass(frozen=True)
class RequestOpened:
    request: Request


@dataclass(frozen=True)
class RequestClosed:
    key: str
    answered: bool = False  # someone else was seen to answer it


@dataclass(frozen=True)
class RequestsListed:
    """The requests that the thread `origin` still has open, after a time out of sight."""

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
    | Prompted
    | Planned
    | PlanItemMoved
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
