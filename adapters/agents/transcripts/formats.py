"""Tells from any one record which agent wrote a transcript."""

from ..sanitizing import Record
from .claude import ClaudeParser
from .codex import CodexParser

_ENVELOPES = ("session_meta", "event_msg", "response_item", "turn_context")


def parser_for(record: Record) -> CodexParser | ClaudeParser | None:
    kind = record.get("type")
    enveloped = kind in _ENVELOPES and isinstance(record.get("payload"), dict)
    first_format = kind is None and record.keys() >= {"id", "timestamp", "instructions"}
    if enveloped or first_format or record.get("record_type") == "state":
        return CodexParser()
    message = kind in ("user", "assistant") and isinstance(record.get("message"), dict)
    return ClaudeParser() if message or (isinstance(kind, str) and "sessionId" in record) else None
