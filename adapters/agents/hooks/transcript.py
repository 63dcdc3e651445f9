"""The transcript of a hooked turn, for what its hooks leave out."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import TurnStatus
from ..transcripts.claude import ClaudeReader, is_a_persons
from ..transcripts.codex import CodexReader
from ..transcripts.reader import MOST_KEPT, Reader
from ..transcripts.shapes import name, table
from ..transcripts.tail import Record, Tail
from . import turns
from .events import Event
from .thread import Thread

READ_AT_ONCE = 2**21
_UNHOOKED_ENDINGS = (TurnStatus.FAILED, TurnStatus.INTERRUPTED)


class Transcript:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._open: tuple[str, Tail, Reader] | None = None  # from the start of that turn
        self._failed: deque[str] = deque(maxlen=MOST_KEPT)  # ids of calls

    def read(self) -> bool:
        """Tells the rules what is new. True if that has ended the turn."""
        thread, memory = self._thread, self._thread.memory
        if not (thread.watch.running and memory.transcript and memory.turn):
            return False
        if self._open is None or self._open[0] != memory.turn:
            reader = ClaudeReader() if thread.claude else CodexReader()
            reader.join(memory.turn)
            path, offset = Path(memory.transcript), memory.turn_offset
            start = offset if thread.claude else _start(path, offset, memory.turn)
            self._open = memory.turn, Tail.at_end(path, before=start), reader
        _, tail, reader = self._open
        for record in tail.records(READ_AT_ONCE):
            self._take(record, reader)
        self._follow(reader)
        return not thread.watch.running

    def report(self) -> seen.TurnReport | None:
        report = self._open and self._open[2].report()
        return report if report and report.id == self._thread.memory.turn else None

    def has_failed(self, ended: Event) -> bool:
        """Codex's hooks give no exit code."""
        if not self._thread.claude:
            self.read()
        return bool(ended.tool_use_id) and ended.tool_use_id in self._failed

    def _take(self, record: Record, reader: Reader) -> None:
        thread = self._thread
        if record.get("promptId") == thread.memory.turn and "promptSource" in record:
            turns.hear_prompt(thread, is_a_persons(record))
        if (item := table(table(record.get("payload")).get("item"))).get("status") == "failed":
            self._failed.append(name(item.get("id")))
        for news in reader.feed(record):
            match news:
                case seen.Renamed() | seen.TokensUsed() | seen.Said():
                    thread.tell(news)
                case seen.Activity(seen.Doing.PRINTING):
                    thread.tell(news)
                case seen.TurnEnded(turn) if turn.status in _UNHOOKED_ENDINGS:
                    if turn.id == thread.memory.turn:
                        turns.end(thread, turn)

    def _follow(self, reader: Reader) -> None:
        thread, watch, turn = self._thread, self._thread.watch, reader.turn
        if not (turn and watch.turn and turn.id == thread.memory.turn):
            return
        if reader.goal != watch.goal_active:
            thread.tell(seen.GoalChanged(reader.goal))
        thread.memory.unbidden |= reader.goal and not turn.people
        # Of the calls made while no bot ran, only the last has left an event.
        for key, request in turn.requests.items():
            if request.mid_turn and watch.turn.id == turn.id and key not in watch.turn.mid_turn:
                asked = replace(request, origin=watch.thread_id, keyboard_only=False)
                thread.tell(seen.RequestOpened(asked))


def _start(path: Path, offset: int, turn: str) -> int:
    """Codex has written the turn's first record, which names its mode, before any hook runs."""
    start = max(0, offset - READ_AT_ONCE)
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(start)
                found = file.read(offset - start).find(turn.encode())
            return start + found if found >= 0 else offset
    return offset
