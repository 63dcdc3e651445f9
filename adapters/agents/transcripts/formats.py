"""Tells from any one record which agent wrote a transcript."""

from .claude import ClaudeReader
from .codex import CodexReader
from .tail import Record

_ENVELOPES = ("session_meta", "event_msg", "response_item", "turn_context")


def reader_for(record: Record) -> CodexReader | ClaudeReader | None:
    kind = record.get("type")
    enveloped = kind in _ENVELOPES and isinstance(record.get("payload"), dict)
    first_format = kind is None and record.keys() >= {"id", "timestamp", "instructions"}
    if enveloped or first_format or record.get("record_type") == "state":
        return CodexReader()
    message = kind in ("user", "assistant") and isinstance(record.get("message"), dict)
    return ClaudeReader() if message or (isinstance(kind, str) and "sessionId" in record) else None
