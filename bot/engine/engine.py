"""Runs the rules: each step of a watch is stored, with all its effects, in one transaction."""

import asyncio
import logging
import math
import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from ...adapters.agents.codex.ids import made_at
from ...adapters.problems import Problem
from ...adapters.store import watches
from ...adapters.store.backups import RESTORED_AT, UNSURE_UNTIL
from ...adapters.store.lease import Lease
from ...adapters.store.state import Store
from ...supervisor.model.enums import Capability, Refusal, Sight, Source
from ...supervisor.model.evidence import Checks
from ...supervisor.model.policy import OBSERVE_ONLY, Contract, Policy, Rule, Stage
from ...supervisor.model.step import Effect, Moment, Note, Presence, Step
from ...supervisor.model.task import Task
from ...supervisor.model.watch import Binding, Grant, Watch
from ...supervisor.queue.tasks import finish_line
from ...supervisor.watching.ended import Wanted, every, has_ended
from ...supervisor.watching.forgetting import stub_of
from ...supervisor.watching.operator import follow_config
from ...supervisor.watching.transitions import advance
from ...templates.untrusted import redact
from ...templates.words import say
from . import views
from .clock import Clock
from .watches import Watches

log = logging.getLogger(__name__)

RETRY_STEP = 5
LATE_NEWS = 30  # a source may tell of an open request this long after it has caught up
_TEAMS = "presence_of_teams"


@dataclass
class LinkState:
    capabilities: frozenset[Capability] = frozenset()
    attached: bool = False
    limit_resets_at: float | None = None
    problem: Problem | None = None


class Listener:
    """Hears what the engine does. What must not leave the process before it is stored waits for
    `db.on_commit`, since the first three methods are called inside the step's transaction.
    """

    def on_change(self, step: Step) -> None:
        """A step has changed its watch, or has effects. Also called for a node's thread."""

    def on_step(self, step: Step) -> None:
        """Any step of one of this machine's threads, after `on_change` if that was called."""

    def on_forget(self, watch: Watch) -> None:
        """The watch is being deleted."""

    def on_settings(self) -> None:
        """The config, the operators' presence or the summary's period has changed."""

    def on_link(self) -> None:
        """A link to an agent has come up or gone down."""

    def on_clock_jump(self) -> None:
        """The machine has slept or its clock was set. Every watch is advanced afterwards."""


class Engine:
    def __init__(self, store: Store, policy: Policy, clock: Clock, lease: Lease) -> None:
        self.store, self.policy, self.clock, self.lease = store, policy, clock, lease
        self.link_states: dict[str, LinkState] = {}  # by link
        self.listeners: Sequence[Listener] = ()  # `bot/daemon/wiring.py` has the list
        self.presence = Presence(**store.db.get("desk") or {})  # of the main chats' operators
        self._teams = {team: Presence(**p) for team, p in (store.db.get(_TEAMS) or {}).items()}
        self.restored_at: float = store.db.get(RESTORED_AT) or 0
        self._unsure_until: dict[str, float] = store.db.get(UNSURE_UNTIL) or {}
        self.watches = Watches(store.watches)
        self.tasks, self.find = self.watches.tasks, self.watches.find
        self._timers: dict[str, tuple[float, asyncio.TimerHandle]] = {}
        for watch in store.watches.each():
            stored, watch.binding = watch.binding, self._binding(watch)
            self.watches.hold(watch)
            if watch.binding is stored and has_ended(watch):
                self.watches.release(watch)  # its link's first look finds any deadline that it has

    def _binding(self, watch: Watch) -> Binding:
        if watch.remote or watch.binding not in (Binding.RULE, Binding.OUTSIDE):
            return watch.binding
        covered = self.policy.rule_for(watch.cwd, watch.main_cwd)
        return Binding.RULE if covered else Binding.OUTSIDE

    def rebind(self) -> list[Watch]:
        """Applies a changed `policy`. Returns the watches that its rules now cover or drop.

        Call `advance_ended` after the commit.
        """
        rebound = [w for w in self.watches.values() if w.binding is not self._binding(w)]
        with self.store.db.transaction():
            for watch in rebound:
                with self.step(watch) as step:
                    follow_config(step, self._binding(watch))
            self.advance_all()
        return rebound

    def create(self, host: str, source: Source, thread_id: str, cwd: str) -> Watch:
        """Makes a watch. Call this within the transaction of the watch's first step."""
        stored, now = self.store.watches, self.clock.now()
        if stub := stored.take_stub(host, thread_id):
            watch = replace(stub, cwd=cwd, source=source, sight_since=now)
        else:
            watch = Watch(stored.next_handle(), host, thread_id, cwd, Grant(now), source=source)
        if self._may_predate_restore(watch, now):
            watch.grant.since = 0
        self.watches.hold(watch)
        # After a rollback it would otherwise stay, and share its handle with the next new thread.
        self.store.db.on_rollback(lambda: self._remove(watch))
        return watch

    def _may_predate_restore(self, watch: Watch, now: float) -> bool:
        if self.restored_at and made_at(watch.thread_id) is None:
            # An id without a date may be as old, until the grants of that time have run out.
            return now < self.restored_at + self._terms(watch)[0].expires
        return self._before_restore(watch.thread_id)

    def _before_restore(self, id_: str) -> bool:
        """Whether this thread or turn is so old that the replaced state may have written to it."""
        made = made_at(id_) if self.restored_at else None
        return made is not None and made < self.restored_at

    def typed_before_restore(self, at: float, missed: bool) -> bool:
        """Our clock may differ from the chat's, so what is found in its history gets no benefit of
        the doubt. Nor may a clock that was set back lock out what is typed now.
        """
        if missed and self.restored_at:
            return at < max(self._unsure_until.values(), default=math.inf)
        return at < self.restored_at <= self.clock.now()

    def unsure_until(self, link: str) -> float:
        return self._unsure_until.get(link, math.inf) if self.restored_at else 0

    def caught_up(self, link: str) -> None:
        """What a link shows at its first look after a restore may have been paged before."""
        if self.restored_at and link not in self._unsure_until:
            until = self._unsure_until | {link: self.clock.now() + LATE_NEWS}
            self.store.db.set(UNSURE_UNTIL, until)
            self._unsure_until = until

    def create_task(self, host: str, cwd: str, task: Task) -> Watch:
        """Makes a task's watch, and numbers the task. Call this as you would `create`."""
        watch = self.create(host, Source.CODEX, task.key, cwd)
        watch.task = replace(task, id=self.store.watches.next_task_id())
        watch.binding, watch.sight = Binding.MANUAL, Sight.UNLOADED
        watch.grant = Grant(self.clock.now())  # its key has no date, but it is newer than a restore
        self.watches.hold(watch)
        return watch

    def set_thread(self, watch: Watch, thread_id: str) -> None:
        """Gives a task its thread. Call this within a step."""
        self.watches.rename(watch, thread_id)

    def forget(self, watch: Watch) -> None:
        """Deletes a watch. Its stub stays, so that `create` can carry on if the thread returns."""
        db = self.store.db
        with db.transaction():
            self._restore_on_rollback(watch)
            self.store.watches.forget(stub_of(watch))
            watch.binding = Binding.OUTSIDE  # tells a gateway, and whoever still holds the object
            for listener in self.listeners:
                listener.on_change(self.peek(watch))
            for listener in self.listeners:
                listener.on_forget(watch)
            db.on_commit(lambda: self._remove(watch))

    def _remove(self, watch: Watch) -> None:
        self._disarm(watch)
        self.watches.remove(watch)

    def peek(self, watch: Watch) -> Step:
        """Returns a step for reading only. Nothing of it is stored."""
        link = self.link_states.get(watch.link) or LinkState()
        rule, contract = self._terms(watch)
        moment = Moment(
            now=self.clock.now(),
            policy=self.policy,
            rule=rule,
            contract=contract,
            presence=self.presence_of(rule.team),
            capabilities=link.capabilities,
            attached=link.attached,
            limit_resets_at=link.limit_resets_at,
            holds_lease=self.lease.held,
            new_id=lambda: secrets.token_hex(8),
            word=lambda name, facts: say(f"instructions.{name}", **facts),
            before_restore=self._before_restore,
            unsure_until=self.unsure_until(watch.link),
        )
        return Step(watch, moment)

    def rule_of(self, watch: Watch) -> Rule:
        return self._terms(watch)[0]

    def _terms(self, watch: Watch) -> tuple[Rule, Contract | None]:
        if (remote := watch.remote) is None:
            policy, task = self.policy, watch.task
            rule = (
                policy.projects.get(task.project)
                if task
                else policy.rule_for(watch.cwd, watch.main_cwd)
            )
            rule = rule or OBSERVE_ONLY
            contract = policy.contracts.get(watch.contract_name or "", rule.contract)
            if contract and (task or watch.passes):
                contract = finish_line(watch, contract, policy)
            return rule, contract
        # Only the names of a node's contract are known here.
        stages = (Stage(remote.stage, ""),) if remote.stage else ()
        named = Contract(Checks(), remote.contract, stages=stages)
        rule = Rule(allow=remote.allow, expires=remote.expires)
        return rule, None if remote.contract is None else named

    def mirror(self, watch: Watch, fresh: Watch, effects: list[Effect], at: float) -> None:
        """Store a step that a node has taken. No rule runs here."""
        with self.store.db.transaction():
            self._restore_on_rollback(watch)
            if watch.task and fresh.task:
                fresh.task.id = watch.task.id
                self.set_thread(watch, fresh.thread_id)
            watch.become(replace(fresh, handle=watch.handle, host=watch.host))
            self._store(Step(watch, replace(self.peek(watch).moment, now=at), effects))

    @contextmanager
    def step(self, watch: Watch, fleeting: bool = False) -> Iterator[Step]:
        """The caller changes the watch. Then the rules advance it, it is stored, and the listeners
        hear of it. `fleeting` changes, such as a sign of life, are stored with the next real one.
        """
        assert watch.remote is None, "only its node changes a node's watch"
        step, db, refusal = self.peek(watch), self.store.db, None
        if self.watches.get(watch.handle) is not watch:  # forgotten while its caller waited
            yield step
            return
        with db.transaction():
            self._restore_on_rollback(watch)
            try:
                yield step
            except Refusal as error:  # the rules refuse before they change anything
                refusal = error
            advance(step)
            self.watches.hold(watch)
            ended = step.wake_at is None and has_ended(watch)
            if step.effects or ended or not fleeting:
                self._store(step)
            if ended:
                self.watches.release(watch)
            for listener in self.listeners:
                listener.on_step(step)
            db.on_commit(lambda: self._wake_at(watch, step.wake_at))
        if refusal:
            raise refusal

    def advance(self, watch: Watch) -> None:
        """Runs the rules on a watch to which nothing has happened but time."""
        with self.step(watch):
            pass

    def _store(self, step: Step) -> None:
        watch = step.watch
        for effect in step.effects:
            if isinstance(effect, Note):
                facts = effect.with_words(redact).facts
                self.store.journal.add(step.now, watch.handle, effect.event, facts)
        stored = watches.dump(watch)
        changed = stored != self.store.watches.as_stored(watch.handle)
        if changed or step.effects:
            for listener in self.listeners:
                listener.on_change(step)
        if changed:
            status = views.thread(step) if watch.watched and watch.has_thread else None
            self.store.watches.save(watch, stored, status)

    def _restore_on_rollback(self, watch: Watch) -> None:
        """Reads now what a rollback needs, since the store may be unreadable by then."""
        if saved := self.store.watches.as_stored(watch.handle):
            self.store.db.on_rollback(partial(self._restore, watch, saved))

    def _restore(self, watch: Watch, saved: bytes) -> None:
        before = watches.load(saved)
        self.set_thread(watch, before.thread_id)
        watch.become(before)

    def presence_of(self, team: str) -> Presence:
        """One team's `mute` or `here` must not hold another's pages. See `Rule.team`."""
        return self._teams.get(team, Presence()) if team else self.presence

    def set_presence(self, teams: Collection[str], **changes: Any) -> None:
        changed = {team: replace(self.presence_of(team), **changes) for team in teams}
        main, others = changed.pop("", self.presence), self._teams | changed
        with self.store.db.transaction():
            self.store.db.set("desk", asdict(main))
            self.store.db.set(_TEAMS, {team: asdict(each) for team, each in others.items()})
        self.presence, self._teams = main, others
        self.advance_all()
        self.announce()

    def forget_presence(self, watches: Iterable[Watch]) -> None:
        """Drops the presence inferred from recent messages, since an operator has said `away`."""
        for watch in [watch for watch in watches if watch.present_until]:
            with self.step(watch):
                watch.present_until = 0

    def journal(self, event: str, handle: str | None = None, /, **facts: object) -> None:
        """Records an event that is no effect of a step."""
        self.store.journal.add(self.clock.now(), handle, event, facts)

    def announce(self) -> None:
        for listener in self.listeners:
            self.store.db.on_commit(listener.on_settings)

    def link_changed(self) -> None:
        for listener in self.listeners:
            listener.on_link()

    # ---- time ----

    def clock_jumped(self) -> None:
        for listener in self.listeners:
            listener.on_clock_jump()
        self.advance_all()

    def advance_all(self) -> None:
        """An ended thread has no deadline, but its times may lie ahead of a clock set back."""
        now = self.clock.now()
        with self.store.db.transaction():
            for watch in self.watches.current(also=lambda ended: ended.active_at > now):
                if watch.remote is None:
                    # Not before the commit: if that fails, only the old timer would wake the watch.
                    self.store.db.on_commit(partial(self._disarm, watch))
                    self.advance(watch)

    def advance_ended(self, wanted: Wanted = every) -> None:
        """Call this outside a transaction, which would keep them all loaded until its end."""
        for ended in filter(wanted, self.watches.ended()):
            self.advance(self.watches[ended.handle])

    def _wake_at(self, watch: Watch, at: float | None) -> None:
        if self.watches.has_ended(watch.handle):
            self._disarm(watch)
            return
        # An earlier timer is left alone: it finds nothing due and sets the next.
        if at is None or self._timers.get(watch.handle, (at + 1,))[0] <= at:
            return
        self._disarm(watch)
        timer = asyncio.get_running_loop().call_later(at - self.clock.now(), self._tick, watch)
        self._timers[watch.handle] = at, timer

    def _disarm(self, watch: Watch) -> None:
        if armed := self._timers.pop(watch.handle, None):
            armed[1].cancel()

    def _tick(self, watch: Watch) -> None:
        self._disarm(watch)
        try:
            self.advance(watch)
        except Exception:
            log.exception("Could not advance %s; trying again", watch.handle)
            self._wake_at(watch, self.clock.now() + RETRY_STEP)

    def stop(self) -> None:
        while self._timers:
            self._timers.popitem()[1][1].cancel()
