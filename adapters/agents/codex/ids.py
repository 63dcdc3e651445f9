"""Codex's thread and turn ids are UUIDs of version 7, which begin with the time."""

from uuid import UUID


def made_at(codex_id: str) -> float | None:
    """To the millisecond, on the clock of Codex's machine. Its own stamps are whole seconds."""
    try:
        uuid = UUID(codex_id)
    except ValueError:
        return None
    return (uuid.int >> 80) / 1000 if uuid.version == 7 else None
