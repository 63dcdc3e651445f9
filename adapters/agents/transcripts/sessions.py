"""The status that each running Claude Code keeps beside its transcripts, for `claude agents`."""

import time
from contextlib import suppress
from pathlib import Path

from .shapes import count
from .tail import parse

STEADY = 0.5  # seconds, in which the next dialog of a row would have opened


def waits(transcript: str, session_id: str, pid: int | None = None) -> bool | None:
    """Whether any dialog is open. None if that is unknown."""
    found = []
    with suppress(OSError, IndexError):
        for file in Path(transcript).parents[2].glob(f"sessions/{pid or '*'}.json"):
            session = (file.is_file() and parse(file.read_text(errors="replace"))) or {}
            if session.get("sessionId") == session_id:
                found.append(
                    (count(session.get("statusUpdatedAt")), session.get("status") == "waiting")
                )
    since, waiting = max(found, default=(0, False))  # a crash leaves its file behind
    return waiting if waiting or 0 < since / 1000 < time.time() - STEADY else None
