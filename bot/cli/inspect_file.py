"""`inspect FILE`: how the thread in a transcript stands. It needs no config and no daemon."""

import io
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...adapters.agents.transcripts.formats import reader_for
from ...adapters.agents.transcripts.reader import Reader
from ...adapters.agents.transcripts.tail import LONGEST_LINE, parse
from ...supervisor.model.enums import TurnStatus
from ...supervisor.reading.reader import read_ending
from ...templates.untrusted import redact
from ...templates.words import say

MOST_NAMED = 5
_PIECE = 2**18


@dataclass
class _Found:
    reader: Reader | None = None
    records: int = 0
    skipped: int = 0
    named: list[tuple[int, bool]] = field(default_factory=list)  # line, and if it is too long


def inspect(arguments: list[str], as_json: bool) -> int:
    arguments = arguments[arguments[:1] == ["--"] :]
    if len(arguments) != 1:
        return _fail("usage")
    path = "stdin" if arguments == ["-"] else arguments[0]
    try:
        with open(0 if arguments == ["-"] else path, "rb") as file:
            found = _read(file)
    except IsADirectoryError:
        return _fail("folder", path=path)
    except OSError as error:
        return _fail("cannot_read", path=path, error=error.strerror)
    if found.reader is None:
        return _fail("not_a_transcript" if found.records or found.skipped else "empty", path=path)

    if found.skipped:
        limit = LONGEST_LINE // 2**20
        print(say("transcripts.skipped", path=path, found=found, limit=limit), file=sys.stderr)
    facts = _facts(found.reader) | {"skippedLines": found.skipped}
    text = json.dumps(facts) if as_json else say("transcripts.report", **facts)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), flush=True)
    return 0


def _read(file: io.BufferedReader) -> _Found:
    found = _Found()
    for number, line in enumerate(_lines(file), 1):
        if line is not None and not line.strip("\ufeff\x1a \t\n"):
            continue
        if line is None or (record := parse(line)) is None:
            found.skipped += 1
            found.named = [*found.named, (number, line is None)][:MOST_NAMED]
            continue
        found.records += 1
        found.reader = found.reader or reader_for(record)
        if found.reader:
            found.reader.feed(record)
    return found


def _lines(file: io.BufferedReader) -> Iterator[str | None]:
    """None stands for one that is too long."""
    with io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace") as text:
        while line := text.readline(LONGEST_LINE + 1):
            if len(line) <= LONGEST_LINE or line.endswith("\n"):
                yield line
                continue
            while line and not line.endswith("\n"):
                line = text.readline(_PIECE)
            yield None


def _facts(reader: Reader) -> dict[str, Any]:
    reader.settle()
    turn = reader.report()
    ended = turn and turn.status in (TurnStatus.COMPLETED, TurnStatus.FAILED)
    reading = read_ending(turn.last_words) if turn and turn.status is TurnStatus.COMPLETED else None
    return {
        "agent": reader.agent,
        "turns": reader.turns,
        "lastTurn": turn and turn.status,
        "threadId": reader.thread_id or None,
        "turnId": turn and turn.id,
        "version": reader.version,
        "cwd": reader.cwd or None,
        "title": reader.title,
        "supervised": reader.supervised,
        "queued": reader.queued > 0,
        "failure": turn and turn.failure,
        "label": reading and reading.label,
        "confidence": reading and reading.confidence,
        "lastWords": redact(turn.last_words) if turn and ended else None,
        "tokens": reader.tokens or None,
    }


def _fail(problem: str, **facts: object) -> int:
    print(say(f"transcripts.{problem}", **facts), file=sys.stderr)
    return 2
