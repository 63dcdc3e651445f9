"""The transcript of a hooked turn, for what its hooks leave out."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ....supervisor.observations import Observation
from ..transcripts.claude import ClaudeReader
from ..transcripts.codex import CodexReader
from ..transcripts.tail import Record, Tail
from .thread import Memory

READ_AT_ONCE = 2**21


class Transcript:
    def __init__(self, memory: Memory, turn: str, claude: bool) -> None:
        self.turn, self.reader = turn, ClaudeReader() if claude else CodexReader()
        self.reader.join(turn)
        path, offset = Path(memory.transcript), memory.turn_offset
        self._tail = Tail.at_end(path, before=offset if claude else _start(path, offset, turn))

    def read(self) -> Iterator[tuple[Record, list[Observation]]]:
        return ((record, self.reader.feed(record)) for record in self._tail.records(READ_AT_ONCE))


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
