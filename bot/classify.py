"""`classify FILE`: for each turn ending, the label and what would be done about it."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

from ..supervisor.reading.reader import (
    THRESHOLD,
    Label,
    doubtful,
    handling,
    read_ending,
    with_label,
)
from .config.files import read_config

EXAMPLE = '{"id": "a", "text": "Shall I go on?"}'

AskJudge = Callable[[str], Label | None]


def classify(arguments: list[str], config: str | None) -> int:
    if len(arguments) != 1:
        return _fail(f"Usage: threadwarden classify FILE, or - for stdin. A line is {EXAMPLE}.")
    threshold, ask_judge = _settings(config)
    name = "stdin" if arguments == ["-"] else arguments[0]
    try:
        data = sys.stdin.buffer.read() if arguments == ["-"] else Path(name).read_bytes()
        # A byte that is not text spoils its own line only.
        text = data.decode(json.detect_encoding(data), "surrogateescape")
    except OSError as error:
        return _fail(f"Cannot read {name}: {error.strerror}.")
    except UnicodeDecodeError:
        return _fail(f"{name} is not Unicode text. Save it as UTF-8.")

    if re.match(r"\s*\[\s*\{", text):
        return _fail(f"{name} is a JSON list. Put each object on a line of its own: {EXAMPLE}.")

    code = 0
    # Not `splitlines`, which also splits at characters that a JSON string may hold.
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if not (line := line.lstrip("\ufeff").strip()):
            continue
        try:
            identity, ending = _parse(line)
        except ValueError as error:
            code = _fail(f"{name}, line {number}: {error}. A line is {EXAMPLE}.")
            continue
        reading = read_ending(ending)
        if ask_judge and doubtful(reading, threshold):
            reading = with_label(reading, ask_judge(ending))
        result = {
            "id": identity,
            "label": reading.label,
            "confidence": reading.confidence,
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
    """Each library is loaded only if the config needs it."""
    path, text = read_config(given)
    if not text:
        return THRESHOLD, None

    from .config.load import parse_config

    config = parse_config(path, text)
    if config.file.judge is None:
        return config.file.reader.threshold, None

    import asyncio

    from . import logs, wiring
    from .config.secrets import Secrets

    logs.set_up()
    judge = wiring.judge(config, Secrets(config.env_file))
    return config.file.reader.threshold, judge and (lambda text: asyncio.run(judge.label(text)))


def _fail(problem: str) -> int:
    print(problem, file=sys.stderr)
    return 2
