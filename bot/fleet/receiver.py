"""Applies each node's log in order and once, whatever the broker repeats or loses."""

import asyncio
import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle
from typing import NamedTuple

from ...adapters.fleet.connection import IN_FLIGHT, Received
from ...adapters.fleet.messages import (
    LARGEST_HEAD,
    MOST_ENTRIES,
    MOST_UNCONFIRMED,
    Consent,
    Head,
    Position,
    Update,
)
from ...adapters.problems import Problem
from ...templates.untrusted import label
from ..engine.engine import Engine
from .machine_pages import MachinePages
from .mirrors import Mirrors, TooMuch
from .pairing import Node, Pairing

log = logging.getLogger(__name__)

# Seconds for one transaction. Between two, pages and commands get their turn.
SHORTEST_BATCH, LONGEST_BATCH = 0.02, 0.1
REQUEST_TURNS = 7  # for nodes with a request, to one for any node
CONFIRM_EVERY = MOST_UNCONFIRMED // 4  # entries, so that a busy node need not wait for a heartbeat


class Entry(NamedTuple):
    node: Node
    head: Head | None  # none if it cannot be read
    body: bytes
    ends: Received | None  # the message whose last entry this is


def _head(line: bytes) -> Head | None:
    with suppress(ValueError):
        return Head.model_validate_json(line) if len(line) <= LARGEST_HEAD else None


class LogReceiver:
    def __init__(
        self,
        engine: Engine,
        pairing: Pairing,
        mirrors: Mirrors,
        pages: MachinePages,
        welcome: Callable[[Node, bool], None],
    ) -> None:
        """`welcome` tells a node how far we have got, and whether it must send the rest again."""
        self._db, self._pairing, self._mirrors = engine.store.db, pairing, mirrors
        self._pages, self._welcome = pages, welcome
        self._arrived: dict[str, deque[Entry]] = {}  # by node
        self._asking: dict[str, Received] = {}  # by node: its latest message with a request
        self._commit_took = 0.0
        self._favours_requests = cycle([True] * REQUEST_TURNS + [False])
        self._wake, self._progress = asyncio.Event(), asyncio.Event()

    def receive(self, node_id: str, received: Received) -> None:
        if (node := self._pairing.enrolled(node_id)) is None:
            return
        waiting = self._arrived.setdefault(node_id, deque())
        if sum(entry.ends is not None for entry in waiting) >= 2 * IN_FLIGHT:
            return  # these are the broker's repeats, and it will repeat them again
        # What the node did not sign has no lines. If its key is wrong, its hellos are logged.
        lines = node.signer.verify("update", received.data).split(b"\n", 2 * MOST_ENTRIES - 1)
        entries = list(zip(map(_head, lines[::2]), [*lines[1::2], b""], strict=False))
        if any(head and head.asks for head, _ in entries):
            self._asking[node_id] = received
        waiting.extend(Entry(node, *entry, None) for entry in entries[:-1])
        waiting.append(Entry(node, *entries[-1], received))
        self._wake.set()

    def clear(self) -> None:
        self._arrived.clear()
        self._asking.clear()

    async def reached(self, node: Node, position: Position) -> None:
        while (node.record.epoch, node.record.applied) < (position.epoch, position.number):
            await self._progress.wait()

    async def run(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            while self._arrived:
                batch = self._apply_some()
                self._progress.set()
                self._progress = asyncio.Event()
                for entry in batch:
                    if entry.ends:
                        await entry.ends.acknowledge()
                await asyncio.sleep(0)

    def _next(self) -> Entry:
        """The nodes take turns, so one with a backlog holds up no other."""
        favoured = next(self._favours_requests) and self._asking
        node_id = next(iter(favoured or self._arrived))
        waiting = self._arrived.pop(node_id)
        entry = waiting.popleft()
        if waiting:
            self._arrived[node_id] = waiting
        if (asking := self._asking.pop(node_id, None)) and asking is not entry.ends:
            self._asking[node_id] = asking
        return entry

    def _apply_some(self) -> list[Entry]:
        """If an entry fails, the whole batch is rolled back, and applied again without it."""
        # On a slow disk, short batches would spend most of their time in the commit.
        seconds = min(max(SHORTEST_BATCH, 4 * self._commit_took), LONGEST_BATCH)
        batch, until = list[Entry](), time.monotonic() + seconds
        try:
            with self._db.transaction():
                while self._arrived and not (batch and time.monotonic() > until):
                    batch.append(self._next())
                    self._apply(batch[-1])
                self._save_positions(batch)
                committing = time.monotonic()
            self._commit_took = time.monotonic() - committing
        except sqlite3.OperationalError:
            raise  # the fault is ours, such as a full disk, and the broker keeps the entries
        except Exception as error:
            with self._db.transaction():
                for entry in batch:
                    self._apply(entry, fault=error if entry is batch[-1] else None)
                self._save_positions(batch)
        for node in self._nodes_of(batch):
            self._mirrors.trim(node)
        return batch

    def _save_positions(self, batch: list[Entry]) -> None:
        for node in self._nodes_of(batch):
            self._pairing.roster.save(node.record)

    def _nodes_of(self, batch: list[Entry]) -> list[Node]:
        return [*{each.node.id: each.node for each in batch if self._is_read(each.node)}.values()]

    def _is_read(self, node: Node) -> bool:
        """It may have been revoked or enrolled anew since its entries arrived."""
        return self._pairing.get(node.id) is node and Consent.WATCH in node.record.approved

    def _apply(self, entry: Entry, fault: Exception | None = None) -> None:
        node, record, head = entry.node, entry.node.record, entry.head
        if not (head and self._is_read(node)):
            return
        expected = record.applied + 1 if head.epoch == record.epoch else 1
        if head.seat != record.seat or head.epoch < record.epoch or head.number < expected:
            return
        if head.number > expected or (expected > 1 and head.follows != record.mark):
            if node.resend_asked_at != node.applied:
                node.resend_asked_at = node.applied
                self._db.on_commit(lambda: self._welcome(node, True))
            return
        before = {"epoch": record.epoch, "applied": record.applied, "mark": record.mark}
        self._db.on_rollback(lambda: vars(record).update(before))
        record.epoch, record.applied, record.mark = head.epoch, head.number, head.mark
        if head.number % CONFIRM_EVERY == 0:
            self._db.on_commit(lambda: self._welcome(node, False))
        if fault is None:
            update = Update.from_node(entry.body)
            self._mirrors.apply(node, update)
            if update.missed:
                self._pages.missed(node)
        else:
            problem = Problem("node_malformed", label(type(fault).__name__))
            if isinstance(fault, TooMuch):
                problem = Problem("node_too_much")
            if problem != node.problem:
                log.warning("%s: %s", node.host_id, problem.explanation)
            node.problem = problem
            self._pages.skipped(node)
