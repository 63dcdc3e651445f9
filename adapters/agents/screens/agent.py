"""Finds the agents in a backend's panes, and reads each one whose screen may have changed."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterable, Mapping

from ....supervisor.model import observations as seen
from ....supervisor.model.commands import Write
from ....supervisor.model.enums import CONTROLS, Capability, Delivery, Sight, Source, TurnStatus
from ....supervisor.model.watch import Watch
from .. import Agent, NotDelivered, Observer
from .backend import Backend, Pane, Unreachable
from .follower import Follower, recall
from .processes import PaneAgent, find_agent
from .writer import Writer

log = logging.getLogger(__name__)

CAPABILITIES = frozenset(Capability) - {Capability.REVIEW, Capability.TOOL_EVENTS}
SLOWEST_POLL = 2
POLLS_PER_SILENCE = 5


class ScreenAgent(Agent):
    def __init__(
        self,
        source: Source,
        backend: Backend,
        programs: Collection[str],
        silence: float,
        interrupts: Mapping[str, str],
        daemon_ready: asyncio.Event,
        observer: Observer,
    ) -> None:
        self._source, self._backend, self._observer = source, backend, observer
        self._programs, self._silence, self._interrupts = programs, silence, interrupts
        self._stamps: dict[str, str | None] = {}  # by pane, as of its last read
        self._agents: dict[str, PaneAgent] = {}  # by pane
        self._followers: dict[str, Follower] = {}  # by thread
        self._daemon_ready, self._lock = daemon_ready, asyncio.Lock()

    async def run(self) -> None:
        await self._daemon_ready.wait()  # until the daemon has said which threads are its own
        attached = False
        while True:
            began_at = time.time()
            try:
                if not attached:
                    self._observer.offers(CAPABILITIES)
                    self._stamps.clear()
                await self.discover()
                if not attached:
                    self._observer.caught_up(began_at)
                attached = True
            except Unreachable as error:
                attached = False
                self._observer.detached(error.problem)
            await asyncio.sleep(min(SLOWEST_POLL, self._silence / POLLS_PER_SILENCE))

    async def discover(self) -> None:
        async with self._lock:
            panes = {pane.id: pane for pane in await self._backend.panes()}
            self._stamps = {id_: stamp for id_, stamp in self._stamps.items() if id_ in panes}
            for agent in list(self._agents.values()):
                if not self._still_there(agent, panes.get(agent.pane.id)):
                    await self._remove(agent)
            neighbours = [w for w in self._observer.neighbours() if w.sight is not Sight.GONE]
            for pane in panes.values():
                try:
                    await self._poll(pane, neighbours)
                except Unreachable:
                    raise
                except Exception:  # one strange screen must not blind us to the others
                    log.exception("Could not read the pane %s", pane.title)
            self._close_missing()

    async def has_thread(self, thread_id: str) -> bool:
        return any(agent.thread_id == thread_id.lower() for agent in self._agents.values())

    async def look(self, thread_id: str) -> None:
        await self.discover()

    async def send(self, watch: Watch, write: Write, text: str) -> Delivery:
        follower = self._followers.get(watch.thread_id)
        if follower is None:
            raise NotDelivered("exited" if watch.sight is Sight.UNLOADED else "detached")
        async with follower.lock:
            if self._followers.get(watch.thread_id) is not follower:
                raise NotDelivered("exited")
            return await Writer(follower, write).send(text, self._interrupts)

    def _changed(self, pane: Pane) -> bool:
        return pane.stamp is None or pane.stamp != self._stamps.get(pane.id)

    def _still_there(self, agent: PaneAgent, pane: Pane | None) -> bool:
        process = agent.process
        if pane is None or process is None:
            return pane is not None
        return process.alive() if self._changed(pane) else process.exists()

    async def _poll(self, pane: Pane, neighbours: list[Watch]) -> None:
        changed, agent = self._changed(pane), self._agents.get(pane.id)
        if changed and not (agent and (not agent.process or agent.process.in_front())):
            # An agent that is suspended keeps its pane, unless another has been started there.
            found = find_agent(pane, self._source, self._programs)
            if found and not (agent and found.thread_id == agent.thread_id):
                if agent:
                    await self._remove(agent)
                agent = self._agents[pane.id] = found
                found.list_processes()
        if agent:
            agent.pane = pane
            follower = self._followers.get(agent.thread_id)
            if follower and follower.lock.locked():
                return  # a write is under way, and does its own reading
            follower = self._follower_for(agent, neighbours)
            if follower and (changed or follower.needs_polling):
                async with follower.lock:
                    read = await follower.read()  # meanwhile, another source may take the thread
                    if read and self._follower_for(agent, self._observer.neighbours()):
                        follower.interpret()
        self._stamps[pane.id] = pane.stamp

    def _follower_for(self, agent: PaneAgent, neighbours: Iterable[Watch]) -> Follower | None:
        """Returns None, and gives the thread up, if it is unwanted or another source has it."""
        observer, thread_id = self._observer, agent.thread_id
        if any(map(agent.is_behind, neighbours)) or not observer.wants(thread_id, agent.cwd):
            watch, agent.passed_over = observer.watch(thread_id), True
            if self._followers.pop(thread_id, None) or (watch and watch.watched):
                with observer.together():
                    observer.observe(thread_id, seen.SightChanged(Sight.GONE))
                    observer.remember(thread_id, None)
            return None
        if thread_id not in self._followers:
            self._followers[thread_id] = Follower(agent, self._backend, observer, self._silence)
        return self._followers[thread_id]

    async def _remove(self, agent: PaneAgent) -> None:
        follower = self._followers.get(agent.thread_id)
        if follower and (watch := self._observer.watch(agent.thread_id)):
            async with follower.lock:
                self._report_exit(watch, await follower.last_report() if watch.running else None)
        self._followers.pop(agent.thread_id, None)
        self._stamps.pop(agent.pane.id, None)
        del self._agents[agent.pane.id]

    def _close_missing(self) -> None:
        """Closes the watches of agents that exited while we were not running."""
        present = {agent.thread_id for agent in self._agents.values()}
        for watch in self._observer.watches():
            missing = watch.thread_id not in present and watch.sight is not Sight.UNLOADED
            if missing and watch.watched:
                self._report_exit(watch, None)

    def _report_exit(self, watch: Watch, report: seen.TurnReport | None) -> None:
        observer, thread_id = self._observer, watch.thread_id
        memory = recall(observer, thread_id)
        told: list[seen.Observation] = [seen.SightChanged(Sight.UNLOADED), seen.Reach(CONTROLS)]
        if memory.abort:
            told.append(seen.WriteSettled(memory.abort, Delivery.DELIVERED))
        for write_id in filter(None, (memory.unproven, memory.answer)):
            told.append(seen.WriteSettled(write_id, Delivery.UNKNOWN, "exited"))
        turn = watch.turn
        is_news = turn and not turn.handled and turn.status is not TurnStatus.INTERRUPTED
        if turn and watch.running:
            told.append(seen.TurnEnded(report or seen.TurnReport(turn.id, TurnStatus.UNFINISHED)))
        elif not (watch.pages or watch.expects_events or is_news):
            told = [seen.SightChanged(Sight.GONE)]
        with observer.together():
            for observation in told:
                observer.observe(thread_id, observation)
            observer.remember(thread_id, None)
