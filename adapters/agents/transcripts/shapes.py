"""Fields of a record, where any may be missing or of another type."""

from datetime import datetime

from ....templates.untrusted import storable
from .tail import Record


def table(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    return storable(value).replace("\0", "") if isinstance(value, str) else ""


def name(value: object) -> str:
    return text(value)[:200]


def count(value: object) -> int:
    return value if isinstance(value, int) and 0 <= value < 2**48 else 0


def words(content: object) -> str:
    """The text of a message, whose content is a string or a list of parts."""
    parts = (text(part.get("text")) for part in tables(content))
    return text(content) or "\n".join(filter(None, parts))


def moment(value: object) -> float | None:
    try:
        return datetime.fromisoformat(value).timestamp() if isinstance(value, str) else None
    except (ValueError, OverflowError, OSError):
        return None
