"""`inspect FILE`: how the thread in a transcript stands. It needs no config and no daemon."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...adapters.agents.transcripts.formats import parser_for
from ...adapters.agents.transcripts.parser import Parser
from ...adapters.agents.transcripts.tail import LONGEST_LINE, parse
from ...supervisor.model.enums import TurnStatus
from ...supervisor.reading.reader import read_ending
from ...templates.untrusted import redact
from ...templates.words import say
from ..config.files import ConfigError
from ..setup.output import show

MOST_NAMED = 5
MOST_STRANGE_LINES, MOST_STRANGE_BYTES = 10_000, 64 * 2**20  # before a known record
_PIECE = 2**18


@dataclass
class _Found:
    parser: Parser | None = None
    records: int = 0
    skipped: int = 0
    named: list[tuple[int, bool]] = field(default_factory=list)  # line, and if it is too long


def inspect(given: str, as_json: bool) -> None:
    path = "stdin" if given == "-" else given
    try:
        with open(0 if given == "-" else given, "rb") as file:
            found = _read(file)
    except IsADirectoryError:
        raise ConfigError(say("transcripts.folder", path=path)) from None
    except OSError as error:
        raise ConfigError(say("transcripts.cannot_read", path=path, error=error.strerror)) from None
    if found.parser is None:
        problem = "not_a_transcript" if found.records or found.skipped else "empty"
        raise ConfigError(say(f"transcripts.{problem}", path=path))

    if found.skipped:
        limit = LONGEST_LINE // 2**20
        show(say("transcripts.skipped", path=path, found=found, limit=limit), is_error=True)
    facts = _facts(found.parser) | {"skippedLines": found.skipped}
    show(json.dumps(facts) if as_json else say("transcripts.report", **facts))


def _read(file: io.BufferedReader) -> _Found:
    found = _Found()
    for number, line in enumerate(_lines(file, found), 1):
        if line is not None and not line.strip("\ufeff\x1a \t\n"):
            continue
        if line is None or (record := parse(line)) is None:
            found.skipped += 1
            found.named = [*found.named, (number, line is None)][:MOST_NAMED]
            continue
        found.records += 1
        found.parser = found.parser or parser_for(record)
        if found.parser:
            found.parser.feed(record)
    return found


def _lines(file: io.BufferedReader, found: _Found) -> Iterator[str | None]:
    """Yield each line, or None in place of one that is too long. Give up on a strange file."""
    lines = size = 0

    def read(most: int) -> str:
        nonlocal lines, size
        if not found.parser and (lines >= MOST_STRANGE_LINES or size >= MOST_STRANGE_BYTES):
            return ""
        line = text.readline(most)
        lines, size = lines + 1, size + len(line)
        return line

    with io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace") as text:
        while line := read(LONGEST_LINE + 1):
            if len(line) <= LONGEST_LINE or line.endswith("\n"):
                yield line
                continue
            while line and not line.endswith("\n"):
                line = read(_PIECE)
            yield None


def _facts(parser: Parser) -> dict[str, Any]:
    parser.settle()
    turn = parser.report()
    ended = turn and turn.status in (TurnStatus.COMPLETED, TurnStatus.FAILED)
    reading = read_ending(turn.last_words) if turn and turn.status is TurnStatus.COMPLETED else None
    return {
        "agent": parser.agent,
        "turns": parser.turns,
        "lastTurn": turn and turn.status,
        "threadId": parser.thread_id or None,
        "turnId": turn and turn.id,
        "version": parser.version,
        "cwd": parser.cwd or None,
        "title": parser.title,
        "supervised": parser.supervised,
        "queued": parser.queued > 0,
        "failure": turn and turn.failure,
        "label": reading and reading.label,
        "confidence": reading and reading.confidence,
        "lastWords": redact(turn.last_words) if turn and ended else None,
        "tokens": parser.tokens or None,
    }
