"""Applies each node's log, in order and once, whatever the broker repeats or loses."""

import asyncio
import logging
import sqlite3
from collections import deque
from collections.abc import Callable

from ...adapters.fleet.link import Received
from ...adapters.fleet.messages import Consent, Position, Update
from ...adapters.problems import Problem
from ...templates.untrusted import label
from ..engine import Engine
from .mirrors import Mirrors
from .pairing import Node, Pairing

log = logging.getLogger(__name__)

AT_ONCE = 25  # in one transaction; between two, pages and commands get their turn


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
        self._arrived: deque[tuple[str, Received]] = deque()
        self._wake, self._progress = asyncio.Event(), asyncio.Event()

    def hear(self, node_id: str, received: Received) -> None:
        self._arrived.append((node_id, received))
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
                batch = [self._arrived.popleft() for _ in range(min(AT_ONCE, len(self._arrived)))]
                self._take_all(batch)
                self._progress.set()
                self._progress = asyncio.Event()
                for _, received in batch:
                    await received.acknowledge()
                await asyncio.sleep(0)

    def _take_all(self, batch: list[tuple[str, Received]]) -> None:
        try:
            with self._db.transaction():
                for node_id, received in batch:
                    self._take(node_id, received.data)
        except sqlite3.OperationalError:
            raise  # our own fault, such as a full disk: the broker keeps them
        except Exception as error:
            if len(batch) > 1:
                for each in batch:
                    self._take_all([each])
                return
            with self._db.transaction():
                self._take(batch[0][0], batch[0][1].data, fault=error)

    def _take(self, node_id: str, message: bytes, fault: Exception | None = None) -> None:
        node = self._pairing.get(node_id)
        if node is None or Consent.WATCH not in node.consents:
            return
        head, _, body = (node.seal.open("update", message) or b"").partition(b"\n")
        try:
            position = Position.model_validate_json(head)
        except ValueError:
            log.warning("%s: a message in its stream is not its own; dropped", node.host_id)
            return
        record = node.record
        expected = record.applied + 1 if position.epoch == record.epoch else 1
        if position.epoch < record.epoch or position.number < expected:
            return
        if position.number > expected:
            if node.asked_again_at != node.applied:
                node.asked_again_at = node.applied
                self._db.on_commit(lambda: self._ask_again(node))
            return
        before = record.epoch, record.applied
        self._db.on_rollback(lambda: vars(record).update(epoch=before[0], applied=before[1]))
        record.epoch, record.applied = position.epoch, position.number
        if fault is None:
            self._mirrors.apply(node, Update.from_node(body))
        else:
            log.warning("%s: skipped a malformed report (%s)", node.host_id, type(fault).__name__)
            node.problem = Problem("node_malformed", label(type(fault).__name__))
            self._skipped(node)
        self._pairing.roster.save(record)
