"""Each page that waits on someone as a task, which follows the page's fate."""

import hashlib
from dataclasses import replace

from ....adapters.store.peers import Fate, PeerTask, PeerTasks
from ....supervisor.model.commands import Command, Verb
from ....supervisor.model.enums import Delivery, ErrorCode
from ....supervisor.model.pages import WAITS_ON_A_PERSON, Page, Quiet
from ....supervisor.model.step import Edit, Step
from ....supervisor.model.watch import Watch
from ...engine.engine import Listener
from .denial import Denied, Json
from .identity import Peer
from .service import Service

KEPT = 7 * 86400
PRUNE_EVERY = 3600
# Whoever is at the keyboard comes first. A mute or quiet hours only spare a person's phone.
_NOT_YET = (Quiet.AFTER, Quiet.GRACE, Quiet.GOAL, Quiet.PRESENT)
_DROPPED = ("dismissed", "withdrawn", "unwatched", "lapsed", "taken_up", "abort")


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _fate(watch: Watch, page_id: str, outcome: str) -> Fate:
    if not outcome:
        return Fate.OPEN
    write = next((write for write in reversed(watch.writes) if page_id in write.pages), None)
    if write and write.in_flight and watch.watched:
        return Fate.SENDING
    if write and write.delivery is not Delivery.DELIVERED:
        return Fate.FAILED
    return Fate.DROPPED if outcome in _DROPPED else Fate.SETTLED


class Tasks(Listener):
    def __init__(self, service: Service) -> None:
        self._service, self._engine = service, service.bot.engine
        self.table = PeerTasks(self._engine.store.db)
        self._pruned_at = 0.0
        with self._engine.store.db.transaction():  # pages may have come and gone without us
            for watch in self._engine.watches.values():
                self.on_change(self._engine.peek(watch))

    def on_change(self, step: Step) -> None:
        watch = step.watch
        pages = {page.id: page for page in watch.pages.values()}
        edited = {effect.page.id: effect.page for effect in step.effects if type(effect) is Edit}
        known = {task.id: task for task in self.table.unfinished(watch.handle)}
        for page in pages.values():
            waits = page.cause.kind in WAITS_ON_A_PERSON and not page.outcome
            if waits and page.quiet not in _NOT_YET and page.id not in known:
                known[page.id] = PeerTask(page.id, watch.handle, page.cause.kind, "", "", 0, 0)
        for task in known.values():
            page = pages.get(task.id) or edited.get(task.id)
            outcome = page.outcome.what if page and page.outcome else ""
            if task.id not in pages:
                outcome = outcome or task.outcome or "moved_on"
            revision = page.revision if page else task.revision
            fate = _fate(watch, task.id, outcome)
            if (now := replace(task, fate=fate, outcome=outcome, revision=revision)) != task:
                self.table.save(replace(now, at=step.now))
        if known and step.now - self._pruned_at > PRUNE_EVERY:
            self._prune(step.now)

    def _prune(self, now: float) -> None:
        self._pruned_at = now
        for task in self.table.newest_first():
            if task.fate not in (Fate.OPEN, Fate.SENDING) and task.at < now - KEPT:
                self.table.forget(task.id)

    def open_page(self, task: PeerTask) -> Page | None:
        pages = self._engine.watches[task.handle].pages.values()
        return next((page for page in pages if page.id == task.id and not page.outcome), None)

    async def answer(
        self, peer: Peer, task: PeerTask, message_id: str, text: str, revision: int
    ) -> Json:
        """The message is noted before it runs, so neither a repeat nor a crash runs it twice."""
        key, digest = _digest(peer.name, message_id), _digest(task.id, text, revision)
        if earlier := self.table.message(key):
            if earlier[0] != digest:
                return Denied(ErrorCode.IDEMPOTENCY_CONFLICT, "message_reused").envelope
            result = earlier[1] or Denied(ErrorCode.STATE_UNAVAILABLE, "no_result").envelope
            return result | {"repeated": True}
        if task.fate != Fate.OPEN:
            return Denied(ErrorCode.WRONG_STATE, "task_closed", state=task.fate).envelope
        if revision != task.revision:
            return Denied(ErrorCode.WRONG_STATE, "old_revision", revision=task.revision).envelope
        self.table.keep_message(key, task.id, digest)
        command = Command(
            Verb.ANSWER, task.handle, key=f"a2a-{key}", text=text, page=task.id, revision=revision
        )
        result = await self._service.write(peer, self._engine.watches[task.handle], command)
        self.table.keep_message(key, task.id, digest, result)
        return result
