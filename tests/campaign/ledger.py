"""What was done and seen outside the bot. The checker has this and the journal, and no more."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Play:
    """One reply of the scripted model."""

    verb: str
    text: str
    at: float = field(default_factory=time.time)


@dataclass
class Order:
    """What an operator asked for. However often it is sent, it may cause one write."""

    action: str
    key: str | None = None
    approves: str | None = None  # the mark that the approved command leaves


@dataclass
class Debt:
    """A page that must come: one of these kinds, shown no sooner than this."""

    kinds: tuple[str, ...]
    since: float


@dataclass
class Sighting:
    """A page in a chat. A message may hold several."""

    chat: str
    thread: str
    kind: str
    repeat: bool
    at: float
    message: str


@dataclass
class Frame:
    """A call or an answer of the bot's that is more than a read, as it reached the agent.

    Other sources use Codex's names for the methods.
    """

    method: str
    thread_id: str | None
    write_id: str | None = None
    turn: str | None = None
    nonce: str | None = None  # a person's `continue` may carry a held instruction, with its nonce


@dataclass
class Story:
    """One thread."""

    name: str
    episode: str
    grant: dict[str, int]
    machine: str = "main"
    source: str = "codex"
    id: str = ""
    ids: set[str] = field(default_factory=set)  # a task whose start is lost gets a new thread
    conversations: set[str] = field(default_factory=set)  # in which the model saw its prompt
    prompts: int = 0  # the most seen in one conversation
    plays: list[Play] = field(default_factory=list)
    nonces: Counter[str] = field(default_factory=Counter)  # the most seen in one conversation
    orders: list[Order] = field(default_factory=list)
    forbidden: list[str] = field(default_factory=list)  # commands that must change nothing
    debts: list[Debt] = field(default_factory=list)
    ran: list[str] = field(default_factory=list)  # marks of the commands that needed approval
    sound: bool = False  # its work meets the contract, whose check is untouched
    passes: int = 0  # by the check's own count
    agent_died: bool = False  # before the story was over
    ended_at: float = math.inf
    out_of_reach: bool = False  # its node was, for minutes by its clock
    restores: int = 0  # from a backup that was taken before it was over
    renewals: int = 0  # of its grant, which a restore ends
    commits: list[str] = field(default_factory=list)  # the trees of a task's commits on the base
    promoted: bool = False  # as the bot said


@dataclass
class Ledger:
    operators: set[str]
    chats: list[str] = field(default_factory=list)
    stories: dict[str, Story] = field(default_factory=dict)
    frames: list[Frame] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    receipts: list[tuple[str, str]] = field(default_factory=list)  # chat and write; no repeats
    doubts: list[tuple[str, float]] = field(default_factory=list)  # when a chat's send broke off
    replaced_journals: list[tuple[str, dict]] = field(default_factory=list)
    checked_trees: set[str] = field(default_factory=set)  # by the check's own account
    faults: Counter[str] = field(default_factory=Counter)
    mishaps: list[str] = field(default_factory=list)  # of the bot's process
