"""What the parsers of both agents share: the turn so far, and the rules for its end."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Failure, TurnStatus
from ....supervisor.model.observations import Activity, Doing
from ....supervisor.model.requests import Request, RequestKind
from ....supervisor.writing import deltas
from .. import asking, plans, sanitizing
from ..sanitizing import Record, digest, ends, gist, tool_call
from . import tools

# Seconds of silence after which a message that nothing follows is the turn's last.
AFTER_FINAL = 3  # it is marked as final, but a Stop hook may yet send the agent back
AFTER_UNMARKED = 30  # older formats write a remark before a tool call just as they write an answer

OURS = "[Threadwarden"
MOST_KEPT = 20


@dataclass
class Turn:
    id: str
    guessed: bool = False  # we came in after its start, and its real id may yet appear
    status: TurnStatus = TurnStatus.RUNNING
    failure: Failure | None = None
    at: float | None = None  # of its latest prompt, work or ending
    prompted: bool = False
    worked: bool = False  # the model has answered
    acted: bool = False
    review: bool = False
    words: str = ""
    length: int = 0
    answer: str | None = None  # its words before a Stop hook sent it back
    acted_since: bool = False  # the hook made it do more than remark
    patience: float | None = None  # set while it seems to have ended
    people: list[str] = field(default_factory=list)  # digests of their messages
    # The open calls by id: their work and whether they are commands, then their text and digest.
    calls: dict[str, tuple[str, bool]] = field(default_factory=dict)
    asked: dict[str, tuple[str, str] | None] = field(default_factory=dict)
    plan: str = ""
    planning: bool = False
    requests: dict[str, Request] = field(default_factory=dict)  # those that are open, by key
    closed: list[str] = field(default_factory=list)  # keys of those that were answered

    @property
    def running(self) -> bool:
        return self.status is TurnStatus.RUNNING

    @property
    def real_answer(self) -> str:
        return self.answer if self.answer and not self.acted_since else self.words

    @property
    def last_words(self) -> str:
        if not self.answer or self.failure:
            return self.words
        return ends(f"{self.answer}\n\n{self.words}".strip()) if self.acted_since else self.answer


@dataclass
class Parser:
    """Turns a transcript's records into observations.

    Its fields are stored between runs, and stay small however long the file is.
    """

    agent: ClassVar[str]

    thread_id: str = ""
    cwd: str = ""
    start_commit: str | None = None
    title: str | None = None
    task: str = ""
    version: str | None = None
    supervised: bool = True  # not a reviewer's, a sub-agent's or another helper's
    turns: int = 0
    turn: Turn | None = None
    queued: int = 0  # messages of a person's that wait for the turn to end
    held: bool = False  # the turn has ended, but a queued message will begin the next
    tokens: int = 0
    goal: bool = False  # a goal is active, so the agent begins its next turn by itself
    background: list[str] = field(default_factory=list)  # tasks that will wake the agent
    at: float | None = None  # of the latest record

    def __post_init__(self) -> None:
        self._news: list[seen.Observation] = []

    def feed(self, record: Record) -> list[seen.Observation]:
        self._news = []
        self.at = sanitizing.moment(record.get("timestamp")) or self.at
        self._read(record)
        return self._news

    def join(self, turn_id: str) -> None:
        """Name the running turn, for a parser that starts after its prompt."""
        self._begin(turn_id).prompted = True

    @property
    def patience(self) -> float | None:
        """If the file stays as it is for this long, call `settle`."""
        return self.turn.patience if self.turn and self.turn.running else None

    def settle(self) -> list[seen.Observation]:
        """End a turn that seems to have ended, now that no more records are coming."""
        self._news = []
        self._end_if_it_seems_so()
        return self._news

    def report(self) -> seen.TurnReport | None:
        turn = self.turn
        return turn and seen.TurnReport(
            turn.id,
            turn.status,
            ended_at=None if turn.running else turn.at,
            failure=turn.failure,
            last_words=turn.last_words,
            plan=turn.plan,
            planning=turn.planning,
            person_messages=tuple(turn.people),
            acted=turn.acted,
            review=turn.review,
            length=max(turn.length, len(turn.last_words)),
            waits=bool(self.background),
        )

    # ---- for each format's `_read` ----

    def _read(self, record: Record) -> None:
        raise NotImplementedError

    def _derived_id(self, record: Record) -> str:
        return sanitizing.name(record.get("uuid")) or digest(self.thread_id, self.turns, self.at)

    def _begin(self, turn_id: str, counts: bool = True, guessed: bool = False) -> Turn:
        self._end_if_it_seems_so()
        # A prompt that was taken back before the model answered is no turn.
        self.turns += counts and not (self.turn and self.turn.running and not self.turn.worked)
        self.turn, self.held = Turn(turn_id, guessed, at=self.at), False
        self._news.append(seen.TurnStarted(turn_id))
        return self.turn

    def _current(self, record: Record) -> Turn:
        return self.turn or self._begin(self._derived_id(record), guessed=True)

    def _identify(self, turn_id: str) -> None:
        if turn_id and self.turn and self.turn.guessed and self.turn.running:
            self.turn.id, self.turn.guessed = turn_id, False
            self._news.append(seen.TurnStarted(turn_id))

    def _hear(self, turn: Turn, parts: list[str | None]) -> None:
        turn.prompted, turn.at, spoken = True, self.at, digest(parts)
        ours = any(part and part.startswith(OURS) for part in parts)
        if not (ours or turn.review or spoken in turn.people):
            turn.people = [*turn.people, spoken][-MOST_KEPT:]
            said = gist(" ".join(filter(None, parts)))
            self.task = self.task or said
            self._news += [seen.PersonSpoke(spoken), seen.Prompted(said)]

    def _working(self, record: Record, acts: bool = False) -> Turn:
        turn = self._current(record)
        if not turn.running and (acts or not turn.answer):
            # It only seemed to have ended. An ending is told once, so the rest needs its own id.
            ended, turn = turn, self._begin(digest(turn.id), counts=False)
            turn.answer, turn.acted = ended.answer, ended.acted
        if turn.running:
            turn.worked, turn.at, turn.patience = True, self.at, None
        return turn

    def _say(self, record: Record, words: str, patience: float | None) -> None:
        turn = self._working(record)
        turn.words, turn.length, turn.patience = ends(words), len(words), patience
        if said := deltas.possible_acknowledgement(words):
            self._news.append(seen.Said(said))
        self._news.append(Activity(Doing.TALKING))

    def _call(self, record: Record, call_id: str, tool: str, arguments: object) -> None:
        turn, work = self._working(record, acts=True), tools.kind_of_work(tool, arguments)
        turn.words, turn.length, turn.acted_since = "", 0, True
        turn.acted |= work is not Doing.TALKING
        runs = tool in tools.SHELLS or tool == tools.SCRIPT
        turn.calls[call_id] = work.name, runs
        turn.asked[call_id] = tools.asked(tool, arguments)
        for kept in (turn.calls, turn.asked):
            if len(kept) > MOST_KEPT:
                del kept[next(iter(kept))]
        command = gist(asked[0]) if runs and (asked := turn.asked.get(call_id)) else ""
        self._news.append(
            Activity(Doing.STARTED_COMMAND if runs else Doing.TALKING, command=command)
        )
        self._news += plans.from_call(tool, arguments)
        if tool in asking.TOOLS:
            unknown = Request(digest(call_id), RequestKind.OTHER, self.thread_id)
            self._open(turn, asking.request(unknown, tool, arguments))

    def _open(self, turn: Turn, request: Request) -> None:
        if len(turn.requests) < MOST_KEPT:
            turn.requests[request.key] = replace(request, keyboard_only=True)

    def _close(self, turn: Turn, key: str) -> None:
        if turn.requests.pop(key, None):
            turn.closed = [*turn.closed, key][-MOST_KEPT:]

    def _result(self, call_id: str, failed: bool, output: str | None) -> None:
        """`output` is None if the work goes on in the background."""
        if self.turn and self.turn.running:
            work, command = self.turn.calls.pop(call_id, (Doing.TALKING.name, False))
            self.turn.patience = None
            self._close(self.turn, digest(call_id))
            asked = self.turn.asked.pop(call_id, None)
            failed &= work != Doing.TALKING.name  # a script repeats the failures of its calls
            call = tool_call(*asked, output) if asked and output is not None else None
            self._news.append(Activity(Doing[work], command, failed, call))

    def _sent_back(self, feedback: str) -> None:
        """Keep the answer of an agent that a Stop hook sent back, so that no remark replaces it."""
        if turn := self.turn:
            turn.answer = None if OURS in feedback else turn.real_answer
            turn.acted_since, turn.patience = False, None

    def _end_if_it_seems_so(self) -> None:
        if self.turn and self.patience is not None:
            self._end(self.turn, TurnStatus.COMPLETED, self.turn.at)

    def _fail(self, turn: Turn, failure: Failure, message: str) -> None:
        if turn.running:
            turn.failure, turn.words, turn.length = failure, ends(message), len(message)
            self._end(turn, TurnStatus.FAILED)

    def _end(self, turn: Turn, status: TurnStatus, at: float | None = None) -> None:
        if turn.running:
            turn.status, turn.at, turn.calls, turn.asked = status, at or self.at, {}, {}
            turn.requests = {key: each for key, each in turn.requests.items() if each.mid_turn}
            self.held = status is TurnStatus.COMPLETED and self.queued > 0
            if not self.held:
                self._tell_ending()

    def _tell_ending(self) -> None:
        if report := self.report():
            self._news.append(seen.TurnEnded(report))

    def _rename(self, title: str) -> None:
        if title and title != self.title:
            self.title = title
            self._news.append(seen.Renamed(title))
