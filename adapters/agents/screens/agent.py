"""Finds the agents in a backend's panes, and looks at each one whose screen may have changed."""

import asyncio
import logging
import time
from collections.abc import Collection, Mapping
from contextlib import suppress

from ....supervisor.model import observations as seen
from ....supervisor.model.commands import Write
from ....supervisor.model.enums import (
    CONTROLS,
    Action,
    Capability,
    Delivery,
    Sight,
    Source,
    TurnStatus,
)
from ....supervisor.model.watch import Turn, Watch
from ....templates.words import say
from .. import Agent, NotDelivered, Observer
from .backend import Backend, Pane, Unreachable
from .follower import Follower
from .memory import Memory
from .occupant import Occupant, occupant_of
from .typist import Typist

log = logging.getLogger(__name__)

CAPABILITIES = frozenset(
    {
        Capability.TURN_EVENTS,
        Capability.GET_STATE,
        Capability.STEER,
        Capability.ABORT,
        Capability.START_TURN,
        Capability.ANSWER,
    }
)
SLOWEST = 2
LOOKS_PER_SILENCE = 5


class ScreenAgent(Agent):
    def __init__(
        self,
        source: Source,
        backend: Backend,
        programs: Collection[str],
        silence: float,
        interrupts: Mapping[str, str],
        after: asyncio.Event,
        observer: Observer,
    ) -> None:
        self._source, self._backend, self._observer = source, backend, observer
        self._programs, self._silence, self._interrupts = programs, silence, interrupts
        self._stamps: dict[str, str | None] = {}  # by pane, as of its last look
        self._occupants: dict[str, Occupant] = {}  # by pane
        self._followers: dict[str, Follower] = {}  # by thread
        self._after, self._round = after, asyncio.Lock()

    async def run(self) -> None:
        await self._after.wait()  # until the daemon has said which threads are its own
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
            await asyncio.sleep(min(SLOWEST, self._silence / LOOKS_PER_SILENCE))

    async def discover(self) -> None:
        async with self._round:
            panes = {pane.id: pane for pane in await self._backend.panes()}
            self._stamps = {id_: stamp for id_, stamp in self._stamps.items() if id_ in panes}
            for occupant in list(self._occupants.values()):
                if not self._still_there(occupant, panes.get(occupant.pane.id)):
                    await self._part_with(occupant)
            neighbours = [w for w in self._observer.neighbours() if w.sight is not Sight.GONE]
            for pane in panes.values():
                try:
                    await self._visit(pane, neighbours)
                except Unreachable:
                    raise
                except Exception:  # one strange screen must not blind us to the others
                    log.exception("Could not read the pane %s", pane.title)
            self._close_the_rest()

    async def has_thread(self, thread_id: str) -> bool:
        return any(o.thread_id == thread_id.lower() for o in self._occupants.values())

    async def look(self, thread_id: str) -> None:
        await self.discover()

    async def send(self, watch: Watch, write: Write, text: str) -> Delivery:
        follower = self._followers.get(watch.thread_id)
        if follower is None:
            raise NotDelivered("exited" if watch.sight is Sight.UNLOADED else "detached")
        async with follower.lock:
            if self._followers.get(watch.thread_id) is not follower:
                raise NotDelivered("exited")
            typist, program = Typist(follower, write), follower.program
            if write.sent_as is Action.ABORT:
                return await typist.interrupt(self._interrupts.get(program.name, program.interrupt))
            if write.sent_as is Action.ANSWER and write.answer:
                return await typist.answer(write.answer)
            if write.answer and write.answer.request.mid_turn:
                text = say("answers.mid_turn", write=write)
            if write.sent_as in (Action.STEER, Action.CONTINUE):
                return await typist.say(text)
        raise NotDelivered("not_offered")

    def _changed(self, pane: Pane) -> bool:
        return pane.stamp is None or pane.stamp != self._stamps.get(pane.id)

    def _still_there(self, occupant: Occupant, pane: Pane | None) -> bool:
        process = occupant.process
        if pane is None or process is None:
            return pane is not None
        return process.alive() if self._changed(pane) else process.exists()

    async def _visit(self, pane: Pane, neighbours: list[Watch]) -> None:
        changed, occupant = self._changed(pane), self._occupants.get(pane.id)
        if changed and not (occupant and (not occupant.process or occupant.process.in_front())):
            # An agent that is suspended keeps its pane, unless another has been started there.
            found = occupant_of(pane, self._source, self._programs)
            if found and not (occupant and found.thread_id == occupant.thread_id):
                if occupant:
                    await self._part_with(occupant)
                occupant = self._occupants[pane.id] = found
                found.count_processes()
        if occupant:
            occupant.pane = pane
            follower = self._followers.get(occupant.thread_id)
            if follower and follower.lock.locked():
                return  # a write is under way, and does its own looking
            follower = self._follower_for(occupant, neighbours)
            if follower and (changed or follower.restless):
                async with follower.lock:
                    if await follower.read() and self._follower_for(occupant, None):
                        follower.think()
        self._stamps[pane.id] = pane.stamp

    def _follower_for(self, occupant: Occupant, neighbours: list[Watch] | None) -> Follower | None:
        observer, thread_id = self._observer, occupant.thread_id
        taken = occupant.followed_by(observer.neighbours() if neighbours is None else neighbours)
        if taken or not observer.wants(thread_id, occupant.cwd):
            watch = observer.watch(thread_id)
            if self._followers.pop(thread_id, None) or (watch and watch.watched):
                with observer.together():
                    observer.observe(thread_id, seen.SightChanged(Sight.GONE))
                    observer.remember(thread_id, None)
            return None
        if thread_id not in self._followers:
            self._followers[thread_id] = Follower(occupant, self._backend, observer, self._silence)
        return self._followers[thread_id]

    async def _part_with(self, occupant: Occupant) -> None:
        follower, report = self._followers.get(occupant.thread_id), None
        watch = self._observer.watch(occupant.thread_id)
        if follower and watch:
            async with follower.lock:
                if watch.running:
                    capture = None
                    with suppress(Unreachable):
                        capture = await self._backend.capture(occupant.pane.id)
                    report = follower.last_report(capture)
                self._exited(watch, report)
        self._followers.pop(occupant.thread_id, None)
        self._stamps.pop(occupant.pane.id, None)
        del self._occupants[occupant.pane.id]

    def _close_the_rest(self) -> None:
        """Those that exited while we were not running."""
        present = {occupant.thread_id for occupant in self._occupants.values()}
        for watch in self._observer.watches():
            missing = watch.thread_id not in present and watch.sight is not Sight.UNLOADED
            if missing and watch.watched:
                self._exited(watch, None)

    def _exited(self, watch: Watch, report: seen.TurnReport | None) -> None:
        observer, thread_id = self._observer, watch.thread_id
        memory = Memory(**observer.recall(thread_id) or {})
        told: list[seen.Observation] = [seen.SightChanged(Sight.UNLOADED), seen.Reach(CONTROLS)]
        if memory.abort:
            told.append(seen.WriteSettled(memory.abort, Delivery.DELIVERED))
        for write_id in filter(None, (memory.unproven, memory.answer)):
            told.append(seen.WriteSettled(write_id, Delivery.UNKNOWN, "exited"))
        if watch.turn and watch.running:
            told.append(
                seen.TurnEnded(report or seen.TurnReport(watch.turn.id, TurnStatus.UNFINISHED))
            )
        elif not (watch.pages or watch.expects_events or (watch.turn and _is_news(watch.turn))):
            told = [seen.SightChanged(Sight.GONE)]
        with observer.together():
            for observation in told:
                observer.observe(thread_id, observation)
            observer.remember(thread_id, None)


def _is_news(turn: Turn) -> bool:
    return not turn.handled and turn.status is not TurnStatus.INTERRUPTED
