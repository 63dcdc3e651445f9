"""What a verb's handler is given and returns, and how it is registered."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from ...adapters.catalog.hosts import Catalog
from ...adapters.chats import Chat
from ...adapters.chats.terminal import local_user
from ...adapters.messages import Card, Section
from ...adapters.problems import Problem
from ...supervisor.model.commands import Caller, Command
from ...supervisor.model.enums import Action, ErrorCode, Gate, Refusal
from ...supervisor.model.step import Presence
from ...supervisor.model.verbs import Verb
from ...supervisor.model.watch import Watch
from ...supervisor.watching.ended import Wanted, every
from ...templates.words import say
from ..engine import views
from ..engine.changes import Changes
from ..engine.contract_jobs import ContractJobs
from ..engine.engine import Engine
from ..engine.links import AgentLink
from ..engine.outdated import OutdatedVerdicts
from ..paging.pager import Pager, viewer_of
from ..paging.quoting import LOCAL_VIEWER, Viewer
from ..queue.jobs import TaskJobs
from ..queue.worktrees import Worktrees

if TYPE_CHECKING:
    from ..fleet.gateway import Gateway
    from ..fleet.node import NodeClient


T = TypeVar("T")
_OUTLAST_A_PAGE = (Verb.MUTE, Verb.UNMUTE, Verb.WATCH, Verb.UNWATCH)


@dataclass(frozen=True)
class Origin:
    """Where a command comes from."""

    caller: Caller
    typed_at: float
    chat: Chat | None = None  # none on the command line
    id: str = ""
    replied_page: tuple[str, str] | None = None  # its thread's handle, and its id
    # Takes the command out of the inbox, in the same transaction as its reservation.
    consume: Callable[[], None] = lambda: None
    shown_to: Viewer = LOCAL_VIEWER  # for a front end that shows less than the command line
    readable: bool = False  # the caller was shown all that the command's page asks for
    waits: bool = True  # for a write to be sent; a chat gets a receipt later instead

    @property
    def viewer(self) -> Viewer:
        return viewer_of(self.chat) if self.chat else self.shown_to

    @property
    def who(self) -> dict[str, str]:
        """How the journal names the caller."""
        return {"by": self.caller.name, "channel": self.caller.channel}

    def say(self, name: str, /, **facts: object) -> str:
        local = self.chat is None
        wording = {"p": self.viewer.prefix, "local": local}
        return say(name, usage=lambda verb: Verb(verb).usage(local), **wording | facts)


@dataclass(frozen=True)
class Reply:
    data: dict[str, Any]
    card: Card | None = None  # none where a receipt or a page will answer
    exit_code: int = 0
    handle: str | None = None
    page: str | None = None  # a reply to this message counts as one to that page


def watch_facts(watch: Watch) -> dict[str, object]:
    """Returns the facts about a thread that a refusal's wording may use."""
    return {name: getattr(watch, name) for name in ("handle", "thread_id", "source", "node")}


def said(text: str, watch: Watch | None = None, /, **data: object) -> Reply:
    handle = watch and watch.handle
    named = {"handle": handle} if handle else {}
    return Reply({"ok": True, **named, **data}, Card((Section(text),)), handle=handle)


@dataclass
class Bot:
    """The parts that a command may use. Those with defaults are absent while no daemon runs."""

    engine: Engine
    pager: Pager
    catalog: Catalog
    changes: Changes
    links: Mapping[str, AgentLink] = field(default_factory=dict)  # by name
    contract_jobs: ContractJobs | None = None
    outdated: OutdatedVerdicts | None = None
    worktrees: Worktrees | None = None
    task_jobs: TaskJobs | None = None
    gateway: "Gateway | None" = None
    node: "NodeClient | None" = None
    listening: dict[str, Problem | None] = field(default_factory=dict)  # by chat
    sender: Origin | None = None  # of the chat command at hand, who sees only their own threads

    def watches(self, also: Wanted | None = every) -> Iterator[Watch]:
        """The sender's threads. Of those that have ended, only what `also` picks is loaded."""
        if self.sender and self.sender.chat:
            return self.pager.audience.watches(self.sender.chat, self.sender.caller.user, also)
        return self.engine.watches.current(also)

    @property
    def teams(self) -> set[str]:
        sender = self.sender
        return self.pager.audience.teams(
            sender and sender.chat, sender.caller.user if sender else ""
        )

    @property
    def sees_the_machine(self) -> bool:
        """Whether the sender may ask about more than their own threads."""
        return "" in self.teams

    @property
    def presence(self) -> Presence:
        return self.engine.presence_of(min(self.teams, default=""))

    def require_the_machine(self) -> None:
        if not self.sees_the_machine:
            raise Refusal(ErrorCode.NOT_WARRANTED, "main_operators_only")

    def lookup(self, name: str) -> Watch | None:
        watch = self._find(name)
        if watch and not self.is_own(watch):
            raise Refusal(ErrorCode.NOT_WARRANTED, "not_yours", handle=watch.handle)
        return watch

    def is_own(self, watch: Watch) -> bool:
        if self.sender is None or self.sender.chat is None:
            return True
        return self.sender.caller.user in self.pager.audience.operators(self.sender.chat, watch)

    def _find(self, name: str) -> Watch | None:
        if watch := self.engine.watches.get(name.lower()) or self.engine.tasks.get(name):
            return watch
        watches, name = self.engine.watches, name.lower()
        for each in watches.at_hand():
            if each.task and each.task.id == name:
                return watches[each.handle]
        found = [watches[w.handle] for w in watches.at_hand() if w.thread_id.lower() == name]
        if len(found) > 1:
            handles = [watch.handle for watch in found]
            raise Refusal(ErrorCode.INVALID_LAUNCH_ID, "several_threads", handles=handles)
        return found[0] if found else None

    async def look_at_verdicts(self, watches: Iterable[Watch] | None = None) -> None:
        """Call this before a report, so that it tells of verdicts whose files have changed."""
        if self.outdated:
            await self.outdated.look(watches)

    def target(self, command: Command) -> Watch:
        if command.thread is None:
            raise Refusal(ErrorCode.INVALID_LAUNCH_ID, "no_thread", verb=command.verb)
        if (watch := self.lookup(command.thread)) is None:
            raise Refusal(ErrorCode.INVALID_LAUNCH_ID, "unknown_thread", given=command.thread[:80])
        if command.verb in _OUTLAST_A_PAGE and (sender := self.sender) and sender.chat:
            rule = self.engine.rule_of(watch)
            if not self.pager.audience.may_use(sender.chat, sender.caller.user, rule):
                raise Refusal(ErrorCode.NOT_WARRANTED, "standing_in", handle=watch.handle)
        return watch

    def local_origin(self, channel: str, viewer: Viewer = LOCAL_VIEWER) -> Origin:
        user = local_user()  # the caller has proved that it can write in the state folder
        return Origin(Caller(channel, user, user), self.engine.clock.now(), shown_to=viewer)

    def require_lease(self) -> None:
        if not self.engine.lease.held():
            raise Refusal(ErrorCode.STATE_UNAVAILABLE, "not_running")


class Facts(TypedDict, total=False):
    """What came of a command on its thread's machine. A node sends these to its gateway."""

    write: str | None  # its id
    renewed: list[Action]
    tree: str | None
    hold: str  # its id
    text: str  # of the hold, or the last message
    envelope: views.Json  # of the handoff
    delta: views.Json | None
    patch: views.Json
    seconds: float
    tasks: list[str]  # their keys
    notes: list[str]
    recent: views.Json


Handler = Callable[[Bot, Command, Origin], Awaitable[Reply]]
ThreadWork = Callable[[Bot, Watch, Command, Origin], Awaitable[Facts | None]]
HANDLERS: dict[Verb, Handler] = {}
THREAD_WORK: dict[Verb, ThreadWork] = {}


def handler(*verbs: Verb) -> Callable[[Handler], Handler]:
    """Marks the function that answers these verbs."""

    def register(function: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(verbs, function))
        return function

    return register


def on_its_machine(*verbs: Verb) -> Callable[[ThreadWork], ThreadWork]:
    """Marks what these verbs do to a thread, which for a node's thread runs on that node.

    A verb with no handler of its own is answered by its block of `templates/replies.j2`.
    """

    def register(function: ThreadWork) -> ThreadWork:
        THREAD_WORK.update(dict.fromkeys(verbs, function))
        for verb in verbs:
            HANDLERS.setdefault(verb, _perform_and_say)
        return function

    return register


async def _perform_and_say(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    facts = await perform(bot, watch, command, origin)
    return said(origin.say(f"replies.{command.verb}", handle=watch.handle, **facts), watch, **facts)


async def perform(bot: Bot, watch: Watch, command: Command, origin: Origin) -> Facts:
    """Runs the verb's `on_its_machine` function, here or on the thread's node."""
    if watch.remote is None:
        return await THREAD_WORK[command.verb](bot, watch, command, origin) or {}
    if bot.gateway is None:
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, "node_offline")
    from ..fleet import orders

    sender = orders.Sender(origin.caller, origin.id, origin.readable, origin.waits)
    sent = orders.send(bot.gateway, watch, command, sender)
    return cast(Facts, await as_worded(sent, watch_facts(watch), command, origin))


async def fetch_excerpt(
    bot: Bot, watch: Watch, command: Command, origin: Origin, name: str, shape: type[T]
) -> tuple[T, Facts]:
    """Performs a verb that reads an agent's work, and checks the fact that a node may have sent."""
    if not origin.viewer.excerpts:
        raise Refusal(ErrorCode.NOT_WARRANTED, "no_excerpts")
    facts = await perform(bot, watch, command, origin)
    try:
        return TypeAdapter(shape).validate_python(facts.get(name)), facts
    except ValidationError:
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, "node_no_result") from None


async def as_worded(
    order: Awaitable[T], about: Mapping[str, object], command: Command, origin: Origin
) -> T:
    """Raises a node's refusal, or a general one if our templates cannot word it."""
    try:
        return await order
    except Refusal as refusal:
        if _can_be_worded(refusal, {"verb": command.verb, **about}, origin):
            raise
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, "node_no_result") from None


def _can_be_worded(refusal: Refusal, about: Mapping[str, object], origin: Origin) -> bool:
    with suppress(Exception):
        origin.say(f"refusals.{refusal.why}", **{**about, **refusal.details})
        return set(cast(list[str], refusal.details.get("missing", ()))) <= set(Gate)
    return False


async def perform_each(bot: Bot, jobs: list[tuple[Watch, Command]], origin: Origin) -> None:
    """Performs a command on many threads, and ignores refusals, such as of an offline node."""

    async def attempt(watch: Watch, command: Command) -> None:
        with suppress(Refusal):
            await perform(bot, watch, command, origin)

    await asyncio.gather(*(attempt(*job) for job in jobs))
