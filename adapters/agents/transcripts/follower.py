"""Follows one transcript: reads it to its end, then tells the rules how its last turn stands."""

import os
import re
import secrets
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Sight, Source, TurnStatus
from ....supervisor.model.requests import Request, RequestKind
from ....supervisor.model.watch import Watch
from ....supervisor.watching.sources import UNSEEN_TURN
from .. import Observer
from .claude import ClaudeParser, shows_dialog
from .codex import CodexParser
from .formats import parser_for
from .parser import Parser, Turn
from .tail import Cursor, Tail

SLICE = 2**17  # bytes between two turns of the event loop
MOST_RECENT = 50  # signs of life that are kept until the file has been read to its end
ABANDONED = 600  # seconds of silence after which a turn found running is taken to be dead
_DIALOG = "dialog:"
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class Saved:
    path: str
    cursor: Cursor
    codex: CodexParser | None
    claude: ClaudeParser | None
    old_turn: str | None


_SAVED = TypeAdapter(Saved)


class Follower:
    def __init__(self, path: str, observer: Observer, news_since: float | None) -> None:
        self.path, self.thread_id, self.cwd = path, "", ""
        self.changed_at = 0.0
        self.missing_since: float | None = None
        self.unread = True
        self._observer, self._tail = observer, Tail(Path(path))
        self._tail.on_rewind = self._start_over
        self._parser: Parser | None = None
        self._news_since = news_since  # None once the first look is over
        self._old_turn: str | None = None  # the turn that had ended before our first look
        self._recent: deque[seen.Observation] = deque(maxlen=MOST_RECENT)
        self._grew_at = time.monotonic()
        self._told_of_dialog = False

    @classmethod
    def restore(cls, observer: Observer, watch: Watch) -> Self | None:
        try:
            saved = _SAVED.validate_python(observer.recall(f"thread:{watch.thread_id}"))
        except ValidationError:  # there is none, or another release wrote it: we read afresh
            return None
        file = cls(saved.path, observer, None)
        file.thread_id, file.cwd = watch.thread_id, watch.cwd
        file.missing_since = time.monotonic()  # until it is found
        file._tail.cursor, file._old_turn = saved.cursor, saved.old_turn
        file._parser = saved.codex or saved.claude
        return file

    @property
    def due(self) -> bool:
        return self.unread or self._silent or self._shows_dialog() != self._told_of_dialog

    @property
    def patience(self) -> float | None:
        return self._parser and self._parser.patience

    @property
    def supervised(self) -> bool:
        return bool(self.thread_id) and (self._parser is None or self._parser.supervised)

    @property
    def _silent(self) -> bool:
        return bool(self.patience and time.monotonic() - self._grew_at >= self.patience)

    def _shows_dialog(self) -> bool:
        """Whether Claude Code's status shows a dialog. No record marks an approval request."""
        turn = self._parser.turn if isinstance(self._parser, ClaudeParser) else None
        if not (turn and turn.calls and self.supervised) or turn.requests:
            return False
        waits = shows_dialog(self.path, self.thread_id)
        return self._told_of_dialog if waits is None else waits

    def step(self) -> None:
        """Read one slice, and if that was the last, tell the rules."""
        before = self._tail.cursor
        self._read()
        self.unread = self._tail.behind
        if self._tail.cursor != before:
            self._grew_at = time.monotonic()
        if self.unread or not (parser := self._parser):
            return
        if self._news_since is not None:
            self._first_look(parser, self._news_since)
        elif self._silent:
            parser.settle()
        self._tell(parser)

    def look(self) -> None:
        """Read a thread that a person has just asked to watch, without paging what has ended."""
        if self._parser and self._news_since is None:
            self._news_since = time.time()
        self.step()

    def forget(self) -> None:
        self._observer.remember(f"thread:{self.thread_id}", None)

    def _read(self) -> None:
        for record in self._tail.records(SLICE):
            self._parser = self._parser or parser_for(record)
            for observation in self._parser.feed(record) if self._parser else ():
                if isinstance(observation, seen.TurnStarted):
                    self._recent.clear()
                elif not isinstance(observation, seen.TurnEnded | seen.Renamed):
                    self._recent.append(observation)

    def _start_over(self) -> None:
        """Parse a replaced or truncated file afresh, without paging turns older than the last."""
        if self._news_since is None:
            turn = self._parser and self._parser.turn
            self._news_since = (turn and turn.at) or 0
        self._parser = None
        self._recent.clear()

    def _first_look(self, parser: Parser, news_since: float) -> None:
        self._news_since, turn = None, parser.turn
        if turn and (turn.at or self.changed_at) < news_since:
            parser.settle()
            self._old_turn = None if turn.running else turn.id
            self._recent.clear()

    def _tell(self, parser: Parser) -> None:
        observer, before = self._observer, self.thread_id
        self._identify(parser)
        self._told_of_dialog = self._shows_dialog()
        with observer.together():
            if before not in ("", self.thread_id):
                observer.observe(before, seen.SightChanged(Sight.GONE))
                observer.remember(f"thread:{before}", None)
            if parser.supervised and parser.turn and observer.wants(self.thread_id, self.cwd):
                for observation in self._observations(parser):
                    observer.observe(self.thread_id, observation)
            self._save(parser)
        self._recent.clear()

    def _identify(self, parser: Parser) -> None:
        """Set the thread's id and folder. A truncated file has lost its id, but its name has it."""
        stem = Path(self.path).stem
        by_name = found[0] if (found := _UUID.search(stem)) else stem
        self.thread_id = parser.thread_id or self.thread_id or by_name
        self.cwd = os.path.realpath(parser.cwd) if os.path.isabs(parser.cwd) else self.cwd

    def _observations(self, parser: Parser) -> list[seen.Observation]:
        """Describe how the turn stands. Telling the rules this twice changes nothing."""
        turn, report, watch = parser.turn, parser.report(), self._observer.watch(self.thread_id)
        assert turn and report
        if turn.running and not (turn.prompted or turn.acted):
            return []  # it may be a compaction or the owner's command: then the last turn stands
        hooked = self._observer.neighbour(self.thread_id)
        if hooked and hooked.source is not Source.CODEX and (turn.at or 0) <= hooked.sight_since:
            return []  # hooks have told of all that came before its process ended
        told: list[seen.Observation] = []
        title = parser.title or (watch and watch.title)
        snapshot = partial(seen.Snapshot, Sight.LIVE, self.cwd, start_commit=parser.start_commit)
        if watch is None or watch.turn_id != turn.id:
            silent = time.time() - self.changed_at > ABANDONED
            if turn.id == self._old_turn or (turn.running and silent and not self._recent):
                if watch and watch.turn and not watch.running:
                    return []  # an older copy must not close the pages of a later turn
                ended = UNSEEN_TURN if turn.running else report
                return [snapshot(title, ended, baseline=True)]
            # Shown running even if it has ended: that is how a thread is taken from the daemon.
            running = replace(report, status=TurnStatus.RUNNING, ended_at=None, failure=None)
            told.append(snapshot(title, running))
        elif watch.sight is not Sight.LIVE:
            told.append(seen.SightChanged(Sight.LIVE))
        if watch and title != watch.title:
            told.append(seen.Renamed(title))
        if parser.task and not (watch and watch.recent.task):
            told.append(seen.Prompted(parser.task, first=True))
        told += self._recent
        told += self._requests(turn, watch)
        if parser.goal != bool(watch and watch.goal_active):
            told.append(seen.GoalChanged(parser.goal))
        return told if turn.running or parser.held else [*told, seen.TurnEnded(report)]

    def _requests(self, turn: Turn, watch: Watch | None) -> Iterator[seen.Observation]:
        dialogs = [key for key in (watch.requests if watch else ()) if key.startswith(_DIALOG)]
        for key in turn.closed if self._told_of_dialog else [*turn.closed, *dialogs]:
            yield seen.RequestClosed(key, answered=True)
        for request in turn.requests.values():
            yield seen.RequestOpened(replace(request, origin=self.thread_id))
        if self._told_of_dialog and not dialogs:
            calls = "\n".join(asked[0] for asked in turn.asked.values() if asked)
            key = f"{_DIALOG}{secrets.token_hex(6)}"
            yield seen.RequestOpened(
                Request(key, RequestKind.OTHER, self.thread_id, calls, keyboard_only=True)
            )

    def _save(self, parser: Parser) -> None:
        watch = self._observer.watch(self.thread_id)
        if not parser.supervised:
            return  # a sub-agent's file bears its parent's id
        if not (watch and watch.watched):
            self.forget()  # we store no words of a thread that we do not watch
            return
        codex = parser if isinstance(parser, CodexParser) else None
        claude = parser if isinstance(parser, ClaudeParser) else None
        saved = Saved(self.path, self._tail.cursor, codex, claude, self._old_turn)
        self._observer.remember(f"thread:{self.thread_id}", _SAVED.dump_python(saved, mode="json"))
