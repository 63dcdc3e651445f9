"""The link to one Codex app-server. It attaches, and never starts one."""

import asyncio
import logging
import time
from contextlib import suppress

from ....supervisor.model.commands import Skill, Write
from ....supervisor.model.enums import Action, Capability, Delivery
from ....supervisor.model.watch import Watch
from ....supervisor.writing.gates import NEEDS
from ...problems import Problem
from ...waiting import Backoff
from .. import Agent, AgentUnavailable, NotDelivered, Observer
from . import writer
from .endpoint import Endpoint
from .rpc import RpcError, TokenRefused, connect
from .session import Session

log = logging.getLogger(__name__)

CAPABILITIES = frozenset(Capability)


def link_problem(endpoint: Endpoint, error: BaseException) -> Problem:
    if isinstance(error, TokenRefused):
        return Problem("codex_token", str(endpoint))
    return Problem("codex_down" if endpoint == Endpoint() else "endpoint_down", str(endpoint))


class CodexAgent(Agent):
    def __init__(self, endpoint: Endpoint, observer: Observer) -> None:
        self._endpoint, self._observer = endpoint, observer
        self._session: Session | None = None
        self._capabilities: frozenset[Capability] = frozenset()
        self._backoff = Backoff(longest=2)
        self._expecting: set[str] = set()

    async def run(self) -> None:
        while True:
            problem = link_problem(self._endpoint, AgentUnavailable())
            try:
                await self._attend()
            except* AgentUnavailable as errors:
                problem = link_problem(self._endpoint, errors.exceptions[0])
            except* Exception:
                # Reconnecting rereads every thread, so nothing that went unrecorded is lost.
                log.exception("Following Codex failed; reconnecting")
            self._session = None
            self._observer.detached(problem)
            await asyncio.sleep(self._backoff.next())

    async def _attend(self) -> None:
        async with connect(self._endpoint) as rpc, asyncio.TaskGroup() as tasks:
            session = Session(rpc, self._observer, tasks, local=self._endpoint.socket is not None)
            self._offer(CAPABILITIES)
            tasks.create_task(self._catch_up(session))
            try:
                await rpc.listen(session.dispatch)
            finally:
                self._session = None
            raise AgentUnavailable("the connection closed")

    async def _catch_up(self, session: Session) -> None:
        began_at = time.time()
        await session.catch_up()
        if not session.rpc.closed:
            self._session = session
            self._backoff.reset()
            self._observer.caught_up(began_at)

    def _offer(self, capabilities: frozenset[Capability]) -> None:
        self._capabilities = capabilities
        self._observer.offers(capabilities)

    def _attached(self) -> Session:
        if self._session is None:
            raise AgentUnavailable("not attached")
        return self._session

    async def send(self, watch: Watch, write: Write, text: str) -> Delivery:
        if self._session is None:
            raise NotDelivered("detached")
        try:
            await writer.send(self._session, watch, write, text)
        except RpcError as error:
            why = writer.why_refused(error)
            if why == "not_offered":
                self._offer(self._capabilities - {NEEDS[write.sent_as]})
            raise NotDelivered(why) from error
        proven_by_reply = write.sent_as in (Action.ABORT, Action.REVIEW)
        return Delivery.DELIVERED if proven_by_reply else Delivery.ACCEPTED

    async def look(self, thread_id: str) -> None:
        for follower in self._attached().family(thread_id):
            await follower.look(baseline=True)

    async def look_at_strangers(self) -> None:
        with suppress(RpcError):
            await self._attached().look_at_strangers()

    def moved(self, watch: Watch) -> None:
        if watch.expects_events:
            self._expecting.add(watch.thread_id)
        elif watch.thread_id in self._expecting:
            self._expecting.remove(watch.thread_id)
            if self._session:
                self._session.follower(watch.thread_id).let_go_if_done()

    def tidy(self) -> None:
        self._expecting = set(filter(self._observer.watch, self._expecting))
        if self._session:
            self._session.tidy()

    async def has_thread(self, thread_id: str) -> bool:
        try:
            await self._attached().rpc.call("thread/read", threadId=thread_id)
        except RpcError:
            return False
        return True

    async def discover(self) -> None:
        await self._attached().discover()

    async def skills(self, cwd: str) -> list[Skill]:
        try:
            listed = await self._attached().rpc.call("skills/list", cwds=[cwd], forceReload=True)
        except RpcError as error:
            raise AgentUnavailable(str(error)) from error
        return [
            Skill(skill["name"], skill["path"], skill.get("description") or "")
            for folder in listed["data"]
            for skill in folder["skills"]
            if skill.get("enabled")
        ]
