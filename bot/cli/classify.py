"""`classify FILE`: for each turn ending, the label and what would be done about it."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterator

from ...supervisor.reading.reader import (
    THRESHOLD,
    Label,
    doubtful,
    handling,
    read_ending,
    with_label,
)
from ..config.files import ConfigError, read_config
from ..setup.output import show

EXAMPLE = '{"id": "a", "text": "Shall I go on?"}'
LONGEST_LINE = 20_000_000

AskJudge = Callable[[str], Label | None]


def classify(path: str, config: str | None) -> int:
    threshold, ask_judge = _settings(config)
    name = "stdin" if path == "-" else path
    try:
        with open(0 if path == "-" else path, "rb") as file:
            return _classify(_lines(file), name, threshold, ask_judge)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ConfigError(f"Cannot read {name}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{name} is not Unicode text. Save it as UTF-8.") from None


def _lines(file: io.BufferedReader) -> Iterator[str]:
    # A byte that is not text spoils its own line only.
    text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), "surrogateescape")
    while line := text.readline(LONGEST_LINE + 2):
        yield line.removesuffix("\n")


def _classify(lines: Iterator[str], name: str, threshold: float, ask_judge: AskJudge | None) -> int:
    code, begun = 0, False
    for number, line in enumerate(lines, 1):
        if len(line) > LONGEST_LINE:
            problem = f"over the limit of {LONGEST_LINE:,} characters. Is it the right file?"
            raise ConfigError(f"{name}, line {number}: {problem}")
        if not (line := line.lstrip("\ufeff").strip()):
            continue
        if not begun and re.match(r"\[\s*(\{|$)", line):
            fix = f"Put each object on a line of its own: {EXAMPLE}."
            raise ConfigError(f"{name} is a JSON list. {fix}")
        begun = True
        try:
            identity, ending = _parse(line)
        except ValueError as error:
            show(f"{name}, line {number}: {error}. A line is {EXAMPLE}.", is_error=True)
            code = 2
            continue
        reading = read_ending(ending)
        if ask_judge and doubtful(reading, threshold):
            reading = with_label(reading, ask_judge(ending))
        result = {
            "id": identity,
            "label": reading.label,
            "confidence": reading.confidence,
            "admits": reading.admits,
            "decision": handling(reading, threshold),
        }
        print(json.dumps(result))
    sys.stdout.flush()
    return code


def _parse(line: str) -> tuple[object, str]:
    try:
        record = json.loads(line.encode())
    except UnicodeEncodeError:
        raise ValueError("not Unicode text; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON at column {error.colno}") from None
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    record = {key.strip().lower(): value for key, value in record.items()} | record
    for key in ("id", "text"):
        if key not in record:
            raise ValueError(f"`{key}` is missing")
    if not isinstance(record["text"], str | None):
        raise ValueError("`text` needs to be a string")
    return record["id"], record["text"] or ""


def _settings(given: str | None) -> tuple[float, AskJudge | None]:
    """Return the threshold and any judge, importing only what the config calls for."""
    path, text = read_config(given)
    if not text:
        return THRESHOLD, None

    from ..config.load import parse_config

    config = parse_config(path, text)
    if config.file.judge is None:
        return config.file.reader.threshold, None

    import asyncio

    from ..config.secrets import Secrets
    from ..daemon import logs, parts

    logs.set_up()
    judge = parts.judge(config, Secrets(config.path))
    return config.file.reader.threshold, judge and (lambda text: asyncio.run(judge.label(text)))
