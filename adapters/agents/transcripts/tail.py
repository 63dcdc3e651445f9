"""Reads the new lines of a JSONL file that another process writes."""

import json
import logging
import math
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from ....templates.words import say
from ..sanitizing import Record

log = logging.getLogger(__name__)

LONGEST_LINE = 16 * 2**20
_PIECE = 2**18
_MARKED = 512


class Cursor(NamedTuple):
    """A position in a file. As JSON it is a list, which `Tail` takes too."""

    offset: int = 0
    mark: int = 0  # a checksum of the file's first bytes and of those before `offset`
    skipping: bool = False  # within a line that is too long


def parse(line: str) -> Record | None:
    try:
        record = json.loads(line.lstrip("\ufeff\0"), strict=False)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _mark(file: BinaryIO, offset: int) -> int:
    size, number = min(offset, _MARKED), file.fileno()
    return zlib.crc32(os.pread(number, size, 0) + os.pread(number, size, offset - size))


class Tail:
    """Follows a file. It notices a new one by content: inodes are reused, and files regrow."""

    def __init__(self, path: Path, cursor: Cursor | None = None) -> None:
        self.path = path
        self.cursor = Cursor._make(cursor or Cursor())
        self.on_rewind = lambda: None  # the file was replaced or truncated, and is read afresh
        self.behind = False  # the last call stopped at its budget
        self._read: tuple[int, ...] | None = None
        self._warned: set[str] = set()

    @classmethod
    def at_end(cls, path: Path, before: float = math.inf) -> Self:
        """Start after the last whole line, so that one being written is not lost."""
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    end = int(min(before, file.seek(0, os.SEEK_END)))
                    while end:
                        start = file.seek(max(0, end - _PIECE))
                        end = start + file.read(end - start).rfind(b"\n") + 1
                        if end > start:
                            break
                    return cls(path, Cursor(end, _mark(file, end)))
        return cls(path)

    def records(self, budget: float = math.inf) -> Iterator[Record]:
        """Yield the records written since the last call, or about `budget` bytes of them."""
        self.behind = False
        try:
            found = os.stat(self.path)
            version = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
            if version == self._read or not stat.S_ISREG(found.st_mode):
                return
            with self.path.open("rb") as file:
                if _mark(file, self.cursor.offset) != self.cursor.mark:
                    self.cursor = Cursor()
                    self.on_rewind()
                yield from self._lines(file, self.cursor.offset + budget)
            self._read = None if self.behind else version
        except FileNotFoundError:
            return
        except OSError as error:
            self._warn_once("unreadable", error=error.strerror)

    def _lines(self, file: BinaryIO, until: float) -> Iterator[Record]:
        file.seek(self.cursor.offset)
        while line := file.readline(_PIECE if self.cursor.skipping else LONGEST_LINE + 1):
            start, whole, record = self.cursor.offset, line.endswith(b"\n"), None
            too_long = self.cursor.skipping or (len(line) > LONGEST_LINE and not whole)
            if too_long and not self.cursor.skipping:
                limit = LONGEST_LINE // 2**20
                log.warning(say("transcripts.too_long", path=self.path, at=start, limit=limit))
            elif not too_long:
                record = parse(line.decode(errors="replace"))
                if record is None and not whole:
                    return  # the rest of it is still to come
                if record is None and line.strip():
                    self._warn_once("malformed", at=start)
            end = start + len(line)
            self.cursor = Cursor(end, _mark(file, end), too_long and not whole)
            if record is not None:
                yield record
            if end >= until:
                self.behind = True
                return

    def _warn_once(self, problem: str, **facts: object) -> None:
        if problem not in self._warned:
            self._warned.add(problem)
            log.warning(say(f"transcripts.{problem}", path=self.path, **facts))
