"""What the parts that follow one hooked thread share, and what of it outlives a restart."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter

from ....supervisor.model.commands import Write
from ....supervisor.model.enums import Delivery, Source
from ....supervisor.model.observations import Observation, WriteSettled
from ....supervisor.model.step import Step
from ....supervisor.model.watch import Watch
from ....supervisor.watching import hook_waits
from .. import Observer
from .process import AgentProcess, Seat


@dataclass
class Asked:
    fingerprint: str
    at: float
    offset: int = 0  # of the transcript's end
    form: bool = False
    call_id: str = ""


@dataclass
class Posted:
    """A message of ours that starts a turn, and that the agent has yet to echo."""

    write_id: str
    heading: str
    turn: str | None
    at: float
    taken: bool = False  # it has left Codex's queue


@dataclass
class Prompt:
    """One that began the turn, and of which only the transcript can say who sent it."""

    digest: str
    seems_a_persons: bool


@dataclass
class Memory:
    pid: int  # as its hooks report it
    process: AgentProcess | None
    seat: Seat
    transcript: str
    codex_home: str | None
    last_event: str = ""
    turn: str | None = None  # the agent's own id, which it keeps through continuations
    unbidden: bool = False  # we began the turn, or the agent's own background work did
    turn_offset: int = 0  # where that turn begins in the transcript
    idle_rounds: int = 0  # continuations since the last tool call
    queued: str | None = None  # digest of a person's message that waits for the turn to end
    unheard: Prompt | None = None
    crons: list[str] = field(default_factory=list)  # how its scheduled prompts begin
    answer: str = ""  # what it said before someone else's Stop hook sent it on
    asked: dict[str, Asked] = field(default_factory=dict)
    posted: Posted | None = None


_MEMORY = TypeAdapter(Memory)


def recall(observer: Observer, thread_id: str) -> Memory | None:
    stored = observer.recall(thread_id)
    return stored and _MEMORY.validate_python(stored)


@dataclass(frozen=True)
class Thread:
    observer: Observer
    source: Source
    watch: Watch
    memory: Memory
    longest_wait: float  # for which an agent with nobody in front of it is kept waiting

    @property
    def claude(self) -> bool:
        return self.source is Source.CLAUDE_CODE

    @property
    def rules(self) -> Step:
        return self.observer.peek(self.watch)

    @property
    def abort(self) -> Write | None:
        return hook_waits.standing_abort(self.watch, self.memory.unbidden)

    def save(self) -> None:
        memory = _MEMORY.dump_python(self.memory, mode="json")
        if memory != self.observer.recall(self.watch.thread_id):
            self.observer.remember(self.watch.thread_id, memory)

    def tell(self, observation: Observation) -> None:
        self.observer.observe(self.watch.thread_id, observation)

    def settle(self, write_id: str, delivery: Delivery, why: str = "") -> None:
        usual = {Delivery.NOT_DELIVERED: "detached", Delivery.UNKNOWN: "no_reply"}
        self.tell(WriteSettled(write_id, delivery, why or usual.get(delivery, "")))
