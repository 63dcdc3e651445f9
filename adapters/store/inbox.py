"""Chat commands, stored before they are acknowledged, and the commands behind buttons."""

import hashlib

from pydantic import TypeAdapter

from ...supervisor.model.commands import Command
from ..messages import Incoming
from .database import Database

_INCOMING, _COMMAND = TypeAdapter(Incoming), TypeAdapter(Command)


class Inbox:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, channel: str, message: Incoming, now: float) -> bool:
        """False for a message that has come before."""
        return bool(
            self._db.execute(
                "INSERT OR IGNORE INTO inbox (channel, event, at, message) VALUES (?, ?, ?, ?)",
                (channel, message.id, now, _INCOMING.dump_json(message).decode()),
            ).rowcount
        )

    def oldest(self, channel: str) -> Incoming | None:
        row = self._db.execute(
            "SELECT message FROM inbox WHERE channel = ? AND message IS NOT NULL ORDER BY id",
            (channel,),
        ).fetchone()
        return _INCOMING.validate_json(row[0]) if row else None

    def waiting(self, channel: str) -> list[Incoming]:
        rows = self._db.execute(
            "SELECT message FROM inbox WHERE channel = ? AND message IS NOT NULL ORDER BY id",
            (channel,),
        )
        return [_INCOMING.validate_json(row[0]) for row in rows]

    def note(self, channel: str, message: Incoming, now: float) -> bool:
        """As `add`, for one that is not to be carried out."""
        query = "INSERT OR IGNORE INTO inbox (channel, event, at) VALUES (?, ?, ?)"
        return bool(self._db.execute(query, (channel, message.id, now)).rowcount)

    def done(self, channel: str, message: Incoming) -> None:
        self._db.execute(
            "UPDATE inbox SET message = NULL WHERE channel = ? AND event = ?", (channel, message.id)
        )


class Buttons:
    """A button carries only a short key, which means nothing to another installation."""

    def __init__(self, db: Database, installation: str) -> None:
        self._db, self._installation = db, installation.encode()

    def key_for(self, command: Command, now: float) -> str:
        stored = _COMMAND.dump_json(command)
        key = hashlib.sha256(self._installation + stored).hexdigest()[:24]
        self._db.execute(
            "INSERT INTO buttons VALUES (?1, ?2, ?3)"
            " ON CONFLICT (key) DO UPDATE SET at = ?3 WHERE at < ?3 - 3600",  # its age, for pruning
            (key, stored.decode(), now),
        )
        return key

    def command(self, key: str) -> Command | None:
        row = self._db.execute("SELECT command FROM buttons WHERE key = ?", (key,)).fetchone()
        return _COMMAND.validate_json(row[0]) if row else None
