"""The table of verbs. The grammar, every front end, help, completion and the manual follow it.

To add a verb, add a member here and mark a function in `bot/commands` with `@handler(Verb.NAME)`.
The handlers are kept apart since the command line reads this table at each start.
"""

from collections.abc import Sequence
from enum import Enum, StrEnum, auto
from typing import NamedTuple, Self

from .enums import Action, Reason

NOTE_MARKS = ("--", "—", "–", "--note")  # phones turn two hyphens into a dash
ALL = "all"  # in place of a thread
USUAL_DURATION = 3600  # of a mute or a snooze
# `start` is what Telegram's Start button sends.
SYNONYMS = {"approve": "answer", "deny": "answer", "stop": "abort", "start": "help"}
SYNONYMS |= {"drop": "queue drop", "queue-drop": "queue drop", "queue-add": "queue add"}


class Type(Enum):
    """How `bot/commands/grammar.py` reads an argument."""

    THREAD = auto()
    REASON = auto()
    KEY = auto()
    WORD = auto()
    DURATION = auto()
    CHOICE = auto()  # one of `choices`, with any words that it takes
    ANSWER = auto()  # this and the next four take the rest of the line
    TEXT = auto()  # it may be empty
    NOTE = auto()
    WHY = auto()
    DELTA = auto()
    TASK = auto()  # a project, a text and the options around it
    OPTION = auto()  # --name VALUE
    SWITCH = auto()  # --name


class Arg(NamedTuple):
    type: Type
    name: str  # of a field of `Command`; any other option goes into its `flags`
    usage: str
    in_chat: str | None = None  # its usage there, if that differs
    choices: tuple[str, ...] = ()  # a word in capitals stands for a value


def _option(name: str, value: str = "", in_chat: str | None = None) -> Arg:
    if value:
        return Arg(Type.OPTION, name, f"[--{name} {value}]", in_chat)
    return Arg(Type.SWITCH, name, f"[--{name}]", in_chat)


THREAD = Arg(Type.THREAD, "thread", "THREAD")
THREADS = Arg(Type.THREAD, "thread", "THREAD...")
ANY_THREAD = Arg(Type.THREAD, "thread", "[THREAD]")
REASON = Arg(Type.REASON, "reason", "REASON")
IMPLIED_REASON = REASON._replace(in_chat="")
KEY = Arg(Type.KEY, "key", "[KEY]", in_chat="")
# A chat takes these two from the message, and so does not read them.
KEY_OPTION, PAGE_OPTION = _option("key", "KEY", in_chat=""), _option("page", "ID", in_chat="")


PASSES = Arg(Type.OPTION, "passes", "[--passes TEST]...")
TASK = Arg(Type.THREAD, "thread", "TASK")


class Effect(Enum):
    READS = auto()
    QUIETS = auto()  # it changes only what is paged
    CONTROLS = auto()  # it changes what the bot does
    WRITES = auto()  # it reaches an agent, through the gates


class Subject(Enum):
    """What a press on the board must name, so that it fails once that has changed."""

    PAGE = auto()
    TURN = auto()
    THREAD = auto()


class Spec(NamedTuple):
    name: str
    help: str
    args: tuple[Arg, ...] = ()
    effect: Effect = Effect.READS
    agents: bool = False  # other agents may use it, and not only a person
    button: Subject | None = None
    reason: Reason = Reason.USER_REQUEST  # the one that is offered first


class Verb(StrEnum):
    STATUS = Spec(
        "status", "List the watched threads, or one in detail", (ANY_THREAD,), agents=True
    )
    SHOW = Spec("show", "Show what is open again", (ANY_THREAD,))
    DIFF = Spec("diff", "Show what it has changed", (THREAD,))
    TAIL = Spec("tail", "Show its task, its plan and its last steps", (THREAD,))
    WHY = Spec("why", "Explain its last pages and silences", (THREAD,))
    LOG = Spec("log", "List who did what, and why", (ANY_THREAD,))
    CHECKPOINT = Spec(
        "checkpoint", "Show what blocks it, and what was seen or inferred", (THREAD,), agents=True
    )
    SUMMARY = Spec(
        "summary",
        "Sum up the time since the last scheduled summary",
        (_option("send", in_chat=""),),
    )
    SESSIONS = Spec(
        "sessions",
        "List the stored Codex sessions of every host",
        (
            _option("search", "TEXT"),
            _option("archived"),
            _option("host", "ID"),
            _option("limit", "N"),
            _option("cursor", "CURSOR"),
        ),
        agents=True,
    )
    HELP = Spec(
        "help", "List the commands", (Arg(Type.CHOICE, "text", "", "[all]", ("usual", "all")),)
    )
    NODES = Spec(
        "nodes",
        "List the machines that report here",
        (
            Arg(
                Type.CHOICE,
                "text",
                "[list|pending|approve ID|revoke ID]",
                in_chat="[list|pending]",
                choices=("list", "pending", "approve ID", "revoke ID"),
            ),
        ),
    )
    STEER = Spec(
        "steer",
        "Send the reason's message into the running turn",
        (THREAD, REASON, KEY, Arg(Type.NOTE, "text", "[-- NOTE]")),
        Effect.WRITES,
        agents=True,
        button=Subject.TURN,
        reason=Reason.STALE_PROGRESS,
    )
    ABORT = Spec(
        "abort",
        "Stop the turn, its commands and its goal; files stay",
        (THREADS, REASON, KEY),
        Effect.WRITES,
        agents=True,
        button=Subject.TURN,
        reason=Reason.EXPLICIT_ABORT,
    )
    CONTINUE = Spec(
        "continue",
        "Start the next turn of an idle or failed thread",
        (THREADS, IMPLIED_REASON, KEY),
        Effect.WRITES,
        agents=True,
        button=Subject.TURN,
    )
    ANSWER = Spec(
        "answer",
        "Answer an approval or a question",
        (
            THREAD,
            Arg(Type.ANSWER, "text", "approve|deny|TEXT", choices=("approve", "deny")),
            PAGE_OPTION,
            KEY_OPTION,
        ),
        Effect.WRITES,
        agents=True,
        button=Subject.PAGE,
    )
    APPROVE_FOR_THREAD = Spec(
        "approve-for-thread",
        "Approve a command for the rest of the thread",
        (THREAD, PAGE_OPTION, KEY_OPTION),
        Effect.WRITES,
        button=Subject.PAGE,
    )
    INSTRUCT = Spec(
        "instruct",
        "Start the next turn with your own words",
        (THREAD, Arg(Type.ANSWER, "text", "TEXT"), KEY_OPTION),
        Effect.WRITES,
        button=Subject.TURN,
    )
    APPROVE_HANDOFF = Spec(
        "approve-handoff",
        "Release a held handoff",
        (THREAD, IMPLIED_REASON, KEY, PAGE_OPTION),
        Effect.WRITES,
        agents=True,  # the gates then refuse it, and say why
        button=Subject.PAGE,
    )
    HANDOFF = Spec(
        "handoff",
        "Propose a skill; it is held until approved",
        (THREAD, Arg(Type.WORD, "skill", "SKILL"), Arg(Type.WHY, "text", "[WHY]")),
        Effect.WRITES,
        agents=True,
    )
    DELTA = Spec(
        "delta",
        "Correct a running thread's facts; it must acknowledge",
        (
            THREAD,
            Arg(
                Type.DELTA,
                "text",
                "amends CLAIM VALUE | retracts CLAIM | JSON | --file FILE",
                in_chat="amends CLAIM VALUE | retracts CLAIM | JSON",
                choices=("amends CLAIM VALUE", "retracts CLAIM"),
            ),
            KEY_OPTION,
        ),
        Effect.WRITES,
        agents=True,
    )
    VERIFY = Spec(
        "verify", "Run its contract's checks now", (THREAD,), Effect.CONTROLS, button=Subject.TURN
    )
    ACCEPT = Spec(
        "accept", "Accept work that needs review", (THREAD,), Effect.CONTROLS, button=Subject.PAGE
    )
    REJECT = Spec(
        "reject",
        "Send the work that needs review back",
        (THREAD, Arg(Type.WHY, "text", "[NOTE]")),
        Effect.CONTROLS,
        button=Subject.PAGE,
    )
    RENEW = Spec(
        "renew",
        "Restore what is spent or expired of the grant",
        (THREAD,),
        Effect.CONTROLS,
        button=Subject.THREAD,
    )
    DISMISS = Spec(
        "dismiss",
        "Close its pages, and stop waiting for its last write",
        (THREADS,),
        Effect.QUIETS,
        button=Subject.PAGE,
    )
    SNOOZE = Spec(
        "snooze",
        "Bring its pages back later, in an hour unless you say",
        (THREAD, Arg(Type.DURATION, "seconds", "[DURATION]")),
        Effect.QUIETS,
        button=Subject.PAGE,
    )
    MUTE = Spec(
        "mute",
        "Hold pages, for an hour unless you say",
        (ANY_THREAD, Arg(Type.DURATION, "seconds", "[DURATION]")),
        Effect.QUIETS,
        button=Subject.THREAD,
    )
    UNMUTE = Spec("unmute", "End a mute", (ANY_THREAD,), Effect.QUIETS, button=Subject.THREAD)
    HERE = Spec("here", "You are at the keyboard: page only what blocks", effect=Effect.QUIETS)
    AWAY = Spec("away", "You have left: page everything that needs you", effect=Effect.QUIETS)
    WATCH = Spec(
        "watch",
        "Watch a thread by its id, or give it a finish line",
        (THREAD, _option("contract", "NAME"), PASSES),
        Effect.CONTROLS,
    )
    QUEUE = Spec("queue", "List the tasks")
    QUEUE_ADD = Spec(
        "queue add",
        "Queue a task, or each task of a checklist",
        (
            Arg(Type.TASK, "text", "PROJECT TEXT"),
            _option("contract", "NAME"),
            PASSES,
            _option("after", "TASK"),
            _option("no-proof"),
            _option("file", "FILE", in_chat=""),
        ),
        Effect.CONTROLS,
    )
    QUEUE_DROP = Spec(
        "queue drop",
        "Give a task up; its branch is kept",
        (TASK,),
        Effect.CONTROLS,
        button=Subject.THREAD,
    )
    PROMOTE = Spec(
        "promote",
        "Put a verified task on its base, if it passes there too",
        (THREADS._replace(usage="TASK..."),),
        Effect.CONTROLS,
        button=Subject.TURN,
    )
    REOPEN = Spec(
        "reopen",
        "Put a task back in the queue, with a note for its agent",
        (TASK, Arg(Type.TEXT, "text", "[TEXT]")),
        Effect.CONTROLS,
        button=Subject.THREAD,
    )
    UNWATCH = Spec("unwatch", "Stop watching a thread", (THREAD,), Effect.CONTROLS)

    spec: Spec

    def __new__(cls, *fields: object) -> Self:
        spec = Spec._make(fields)
        verb = str.__new__(cls, spec.name)
        verb._value_, verb.spec = spec.name, spec  # pyright: ignore[reportAttributeAccessIssue]
        return verb

    @classmethod
    def named(cls, word: str) -> "Verb | None":
        """Find a verb as people type it."""
        name = word.lstrip("/").lower().replace("_", "-")
        return next((verb for verb in cls if verb == SYNONYMS.get(name, name)), None)

    @classmethod
    def of(cls, words: Sequence[str]) -> "tuple[Verb | None, int]":
        """Find the verb that these words begin with, and how many of them its name takes."""
        two = cls.named(" ".join(words[:2])) if words[1:] else None
        return (two, 2) if two else (cls.named(words[0]) if words else None, 1)

    @property
    def help(self) -> str:
        return self.spec.help

    @property
    def action(self) -> Action | None:
        writes = self in set(Action) and self.spec.effect is Effect.WRITES
        return Action(self) if writes else None

    @property
    def decides_a_page(self) -> bool:
        """Whether the verb decides a page, and so must name the one that its sender has read."""
        return self.spec.button is Subject.PAGE and self.spec.effect is not Effect.QUIETS

    @property
    def reasons(self) -> list[Reason]:
        """The reasons that fit the verb, with the usual one first."""
        unfit = (self.spec.reason, Reason.EXPLICIT_ABORT)
        return [self.spec.reason, *(reason for reason in Reason if reason not in unfit)]

    def takes(self, type_: Type) -> bool:
        return any(arg.type is type_ for arg in self.spec.args)

    def usage(self, local: bool) -> str:
        """Return the usage line: the command line's if `local`, and otherwise a chat's."""
        parts = (a.usage if local or a.in_chat is None else a.in_chat for a in self.spec.args)
        return " ".join(filter(None, (self, *parts)))
