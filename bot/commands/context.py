"""Who asks, what they are answered, and the parts that a command may use."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ...adapters.chats import Chat
from ...adapters.messages import Card, Section
from ...adapters.problems import Problem
from ...supervisor.model.commands import Caller, Command
from ...supervisor.model.enums import ErrorCode, Refusal
from ...supervisor.model.watch import Watch
from ...templates.words import say
from ..engine.contract_jobs import ContractJobs
from ..engine.engine import Engine
from ..engine.links import AgentLink
from ..paging.cards import Viewer
from ..paging.pager import Pager, viewer_of
from .catalog import Catalog

if TYPE_CHECKING:
    from ..fleet.gateway import Gateway

LOCAL_VIEWER = Viewer(excerpts=True, prefix="threadwarden ", room=100_000)


@dataclass(frozen=True)
class Origin:
    caller: Caller
    typed_at: float
    chat: Chat | None = None  # none on the command line
    id: str = ""
    replied_page: tuple[str, str] | None = None  # its thread's handle, and its id
    # Takes the command out of the inbox, in the same transaction as its reservation.
    consume: Callable[[], None] = lambda: None
    shown_to: Viewer | None = None  # for a face that is no chat, and shows less than the CLI

    @property
    def viewer(self) -> Viewer:
        return viewer_of(self.chat) if self.chat else self.shown_to or LOCAL_VIEWER

    def say(self, name: str, /, **facts: object) -> str:
        local = self.chat is None
        wording = {"p": self.viewer.prefix, "local": local, "key_example": " nudge-0001" * local}
        return say(name, **wording | facts)


@dataclass(frozen=True)
class Reply:
    data: dict[str, Any]
    card: Card | None = None  # none where a receipt or a page will answer
    exit_code: int = 0
    handle: str | None = None


def watch_facts(watch: Watch) -> dict[str, object]:
    """What a refusal may say of its thread."""
    names: dict[str, object] = {"handle": watch.handle, "thread_id": watch.thread_id}
    return names | {"source": watch.source, "node": watch.node}


def said(text: str, watch: Watch | None = None, **data: object) -> Reply:
    handle = watch and watch.handle
    named = {"handle": handle} if handle else {}
    return Reply({"ok": True, **named, **data}, Card((Section(text),)), handle=handle)


@dataclass(frozen=True)
class Bot:
    engine: Engine
    pager: Pager
    links: Mapping[str, AgentLink] = field(default_factory=dict)  # by link
    listening: dict[str, Problem | None] = field(default_factory=dict)  # by chat
    contract_jobs: ContractJobs | None = None
    catalog: Catalog = field(kw_only=True)
    # Verbs of the command line alone, which no chat can reach. A running part adds its own.
    local_verbs: dict[str, Callable[[list[str]], Awaitable[Reply]]] = field(default_factory=dict)
    gateway: "Gateway | None" = field(default=None, kw_only=True)
    troubles: dict[str, Problem | None] = field(default_factory=dict)  # of a node's link

    def lookup(self, name: str) -> Watch | None:
        if watch := self.engine.watches.get(name.lower()):
            return watch
        found = [w for w in self.engine.watches.values() if w.thread_id.lower() == name.lower()]
        if len(found) > 1:
            raise Refusal(
                ErrorCode.INVALID_LAUNCH_ID, "several_threads", handles=[w.handle for w in found]
            )
        return found[0] if found else None

    def target(self, command: Command) -> Watch:
        if command.thread is None:
            raise Refusal(ErrorCode.INVALID_LAUNCH_ID, "no_thread", verb=command.verb)
        if watch := self.lookup(command.thread):
            return watch
        raise Refusal(ErrorCode.INVALID_LAUNCH_ID, "unknown_thread", given=command.thread[:80])

    def require_lease(self) -> None:
        if not self.engine.lease.held():
            raise Refusal(ErrorCode.STATE_UNAVAILABLE, "not_running")

    def attached_host(self, watch: Watch) -> AgentLink:
        host = self.links.get(watch.link)
        if host is None or not host.state.attached:
            raise Refusal(ErrorCode.STATE_UNAVAILABLE, "detached")
        return host
