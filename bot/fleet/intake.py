"""Applies each node's log, in order and once, whatever the broker repeats or loses."""

import asyncio
import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable

from ...adapters.fleet.link import Received
from ...adapters.fleet.messages import Consent, Head, Position, Update
from ...adapters.problems import Problem
from ...templates.untrusted import label
from ..engine.engine import Engine
from .mirrors import Mirrors, TooMuch
from .pairing import Node, Pairing

log = logging.getLogger(__name__)

AT_A_STRETCH = 0.01  # seconds in one transaction; between two, pages and commands get their turn


class Intake:
    def __init__(
        self,
        engine: Engine,
        pairing: Pairing,
        mirrors: Mirrors,
        ask_again: Callable[[Node], None],
        skipped: Callable[[Node], None],
    ) -> None:
        self._db, self._pairing, self._mirrors = engine.store.db, pairing, mirrors
        self._ask_again, self._skipped = ask_again, skipped
        self._arrived: dict[str, deque[Received]] = {}
        self._wake, self._progress = asyncio.Event(), asyncio.Event()

    def hear(self, node_id: str, received: Received) -> None:
        self._arrived.setdefault(node_id, deque()).append(received)
        self._wake.set()

    def clear(self) -> None:
        self._arrived.clear()

    async def reached(self, node: Node, position: Position) -> None:
        while (node.record.epoch, node.record.applied) < (position.epoch, position.number):
            await self._progress.wait()

    async def run(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            while self._arrived:
                batch = self._take_some()
                self._progress.set()
                self._progress = asyncio.Event()
                for _, received in batch:
                    await received.acknowledge()
                await asyncio.sleep(0)

    def _next(self) -> tuple[str, Received]:
        """The nodes take turns, so one with a backlog holds up no other."""
        node_id = next(iter(self._arrived))
        waiting = self._arrived.pop(node_id)
        received = waiting.popleft()
        if waiting:
            self._arrived[node_id] = waiting
        return node_id, received

    def _take_some(self) -> list[tuple[str, Received]]:
        batch, until = list[tuple[str, Received]](), time.monotonic() + AT_A_STRETCH
        try:
            with self._db.transaction():
                while self._arrived and not (batch and time.monotonic() > until):
                    batch.append(self._next())
                    self._take(batch[-1][0], batch[-1][1].data)
        except sqlite3.OperationalError:
            raise  # our own fault, such as a full disk: the broker keeps them
        except Exception as error:
            with self._db.transaction():
                for node_id, received in batch:
                    self._take(node_id, received.data, error if received is batch[-1][1] else None)
        return batch

    def _take(self, node_id: str, message: bytes, fault: Exception | None = None) -> None:
        node = self._pairing.get(node_id)
        if node is None or Consent.WATCH not in node.consents:
            return
        head, _, body = (node.seal.open("update", message) or b"").partition(b"\n")
        try:
            position = Head.model_validate_json(head)
        except ValueError:
            return  # not signed by it; if the fault is its key, its hellos are logged
        record = node.record
        expected = record.applied + 1 if position.epoch == record.epoch else 1
        if position.seat != record.seat or position.epoch < record.epoch:
            return
        if position.number < expected:
            return
        if position.number > expected or (expected > 1 and position.follows != record.mark):
            if node.asked_again_at != node.applied:
                node.asked_again_at = node.applied
                self._db.on_commit(lambda: self._ask_again(node))
            return
        before = {"epoch": record.epoch, "applied": record.applied, "mark": record.mark}
        self._db.on_rollback(lambda: vars(record).update(before))
        record.epoch, record.applied, record.mark = position.epoch, position.number, position.mark
        if fault is None:
            self._mirrors.apply(node, Update.from_node(body), len(body))
        else:
            problem = Problem("node_malformed", label(type(fault).__name__))
            if isinstance(fault, TooMuch):
                problem = Problem("node_too_much")
            if problem != node.problem:
                log.warning("%s: %s", node.host_id, problem.explanation)
            node.problem = problem
            self._skipped(node)
        self._pairing.roster.save(record)
