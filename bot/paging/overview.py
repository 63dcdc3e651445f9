"""The pinned message of each chat: who is waiting, running and done. It is edited in place."""

import asyncio
import logging
import sqlite3
import time
from dataclasses import replace
from typing import Any

from ...adapters.chats import Chat
from ...adapters.messages import Button, Card, Section
from ...adapters.store.outbox import Entry, Kind, Priority
from ...adapters.waiting import at_most
from ...supervisor.model.commands import Command
from ...supervisor.model.step import Step
from ...supervisor.model.task import TaskState
from ...supervisor.model.verbs import Verb
from ...supervisor.model.watch import Watch
from ...supervisor.paging.summary import Heading, summarise
from ...templates.words import say
from ..engine.engine import Engine, Listener
from .cards import named
from .pager import Pager
from .quoting import clip

log = logging.getLogger(__name__)

SETTLE = 1  # a page goes first, and changes that belong together make one edit
EVERY = 15  # edits count against the chat's rate limit
LOOKS_BACK = 86400
MOST_LINES = 8
GROUP_WEIGHT = 1000
POSTED_AGAIN = 3600  # after tries whose result is unknown
LAST_EDIT_WAIT = 2
_SUBJECT = "overview"
_RUNNING = (Heading.STALLED, Heading.OUT_OF_SIGHT, Heading.RUNNING)
_DONE = (Heading.FAILED, Heading.VERIFIED, Heading.FINISHED, Heading.STOPPED)


class Overview(Listener):
    def __init__(self, engine: Engine, pager: Pager) -> None:
        self._engine, self._pager = engine, pager
        self._changed, self._drawn_at = asyncio.Event(), -float(EVERY)
        self._changed.set()

    def on_change(self, step: Step) -> None:
        self._changed.set()

    def on_settings(self) -> None:
        self._changed.set()

    def on_clock_jump(self) -> None:
        self._changed.set()

    async def run(self) -> None:
        while await self._changed.wait():
            await asyncio.sleep(max(SETTLE, self._drawn_at + EVERY - time.monotonic()))
            self._changed.clear()
            if self._draw(running=True):
                self._drawn_at = time.monotonic()

    async def stop(self) -> None:
        """Says that the bot has stopped, since its buttons do nothing from now on."""
        try:
            chats = self._draw(running=False) if self._engine.lease.held() else []
        except sqlite3.Error as error:
            log.warning("Could not tell the chats of the stop (%s)", error)
            return
        async with at_most(LAST_EDIT_WAIT):
            for chat in chats:
                await self._pager.workers[chat.name].idle.wait()

    def _draw(self, running: bool) -> list[Chat]:
        """Returns the chats that have an overview. None gets one before its first thread."""
        outbox, now, drawn = self._engine.store.outbox, self._engine.clock.now(), []
        for chat in (chat for chat in self._pager.chats if chat.pins):
            own = self._pager.audience.watches(chat, also=lambda e: e.is_listed(now - LOOKS_BACK))
            watches = [watch for watch in own if watch.watched or watch.task]
            if (running and watches) or outbox.find(chat.name, _SUBJECT):
                with self._engine.store.db.transaction():
                    outbox.drop_unconfirmed(chat.name, _SUBJECT, now - POSTED_AGAIN)
                    card = self._card(chat, watches, running)
                    entry = Entry(chat.name, _SUBJECT, Kind.OVERVIEW, Priority.REPLY, card)
                    self._pager.put(replace(entry, silent=True))
                drawn.append(chat)
        return drawn

    def _card(self, chat: Chat, watches: list[Watch], running: bool) -> Card:
        now = self._engine.clock.now()
        summary = summarise(watches, now - LOOKS_BACK, now)
        waiting = {watch.handle: (watch, page) for watch, page in reversed(summary.waiting)}

        def under(headings: tuple[Heading, ...]) -> list[tuple[Watch, Heading]]:
            found = ((w, heading) for heading in headings for w in summary.sections[heading][::-1])
            return [pair for pair in found if pair[0].handle not in waiting]

        groups: dict[str, list[Any]] = {
            "waiting": [*waiting.values()][::-1],
            "running": under(_RUNNING),
        }
        groups["done"] = under(_DONE)
        tasks = [w for w in summary.sections[Heading.TASKS] if w.handle not in waiting]
        for watch in (watch for watch in tasks if watch.task_state is not TaskState.WAITING):
            at_work = watch.task_state is TaskState.RUNNING
            groups["running" if at_work else "done"].append((watch, watch.task_state))
        counts = {name: len(listed) for name, listed in groups.items()}
        counts["queued"] = sum(watch.task_state is TaskState.WAITING for watch in tasks)
        facts = {"running": running, "now": now, "zone": self._engine.policy.timezone}
        sections = [Section(say("overview.title", counts=counts, **facts), "title")]
        for name, listed in groups.items():
            lines = [
                say(f"overview.{name}_line", watch=named(watch, chat.excerpts), about=about)
                for watch, about in listed[:MOST_LINES]
            ]
            text = say("overview.group", name=name, lines=lines, more=len(listed[MOST_LINES:]))
            sections += [Section(f"\n{clip(text, GROUP_WEIGHT)}")] if lines else []
        verbs = [Verb.SHOW] * bool(waiting) + [Verb.SUMMARY]
        row = (Button(say("pages.button", name=v), self._pager.key_for(Command(v))) for v in verbs)
        return Card(tuple(sections), (tuple(row),) if running else ())
