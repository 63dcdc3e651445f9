"""Which agent wrote a file, told from any one of its records."""

from .claude import ClaudeReader
from .codex import CodexReader
from .tail import Record

_ENVELOPES = ("session_meta", "event_msg", "response_item", "turn_context")


def reader_for(record: Record) -> CodexReader | ClaudeReader | None:
    kind = record.get("type")
    if kind in _ENVELOPES and isinstance(record.get("payload"), dict):
        return CodexReader()
    if kind is None and (record.keys() >= {"id", "timestamp", "instructions"}):
        return CodexReader()
    if record.get("record_type") == "state":
        return CodexReader()
    if kind in ("user", "assistant") and isinstance(record.get("message"), dict):
        return ClaudeReader()
    return ClaudeReader() if isinstance(kind, str) and "sessionId" in record else None
