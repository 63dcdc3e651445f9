"""Codex's thread and turn ids are UUIDs of version 7, which begin with the time."""

from uuid import UUID


def made_at(codex_id: str) -> float | None:
    """The time in the id, by Codex's clock. It has the milliseconds that Codex's stamps lack."""
    try:
        uuid = UUID(codex_id)
    except ValueError:
        return None
    return (uuid.int >> 80) / 1000 if uuid.version == 7 else None
