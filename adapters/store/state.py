"""The `Store`, through which the bot reaches its tables, and the tables of chat commands."""

import hashlib
from pathlib import Path

from ...supervisor.model.commands import Command
from ..messages import Incoming
from .database import Database, Table
from .fleet import Backlog, Orders, Roster, Uplink
from .history import Journal
from .outbox import Outbox
from .records import adapter_for
from .watches import StoredWatches

_INCOMING, _COMMAND = adapter_for(Incoming), adapter_for(Command)
_WAITING = "SELECT message FROM inbox WHERE channel = ? AND message IS NOT NULL ORDER BY id"


class Store:
    def __init__(self, path: Path) -> None:
        self.db = db = Database(path)
        self.installation = db.installation
        self.watches = StoredWatches(db)
        self.journal = Journal(db)
        self.outbox = Outbox(db)
        self.inbox = Inbox(db)
        self.roster, self.uplink, self.orders = Roster(db), Uplink(db), Orders(db)
        self.backlog = Backlog(db)
        self.buttons = Buttons(db)


class Inbox(Table):
    """Holds each chat command from before it is acknowledged until it has been carried out."""

    def add(self, channel: str, message: Incoming, now: float) -> bool:
        """Returns False for a message that has come before."""
        query = "INSERT OR IGNORE INTO inbox (channel, event, at, message) VALUES (?, ?, ?, ?)"
        text = _INCOMING.dump_json(message).decode()
        return bool(self._db.execute(query, (channel, message.id, now, text)).rowcount)

    def note(self, channel: str, message: Incoming, now: float) -> bool:
        """Works like `add`, for a message that is not to be carried out."""
        query = "INSERT OR IGNORE INTO inbox (channel, event, at) VALUES (?, ?, ?)"
        return bool(self._db.execute(query, (channel, message.id, now)).rowcount)

    def oldest(self, channel: str) -> Incoming | None:
        text = self._db.value(_WAITING, channel)
        return _INCOMING.validate_json(text) if text else None

    def waiting(self, channel: str) -> list[Incoming]:
        return [_INCOMING.validate_json(text) for (text,) in self._db.execute(_WAITING, (channel,))]

    def done(self, channel: str, message: Incoming) -> None:
        query = "UPDATE inbox SET message = NULL WHERE channel = ? AND event = ?"
        self._db.execute(query, (channel, message.id))


class Buttons(Table):
    """A button carries only a short key, which means nothing to another installation."""

    def key_for(self, command: Command, now: float) -> str:
        stored = _COMMAND.dump_json(command)
        key = hashlib.sha256(self._db.installation.encode() + stored).hexdigest()[:24]
        self._db.execute(
            "INSERT INTO buttons VALUES (?1, ?2, ?3)"
            " ON CONFLICT (key) DO UPDATE SET at = ?3 WHERE at < ?3 - 3600",  # its age, for pruning
            (key, stored.decode(), now),
        )
        return key

    def command(self, key: str) -> Command | None:
        text = self._db.value("SELECT command FROM buttons WHERE key = ?", key)
        return _COMMAND.validate_json(text) if text else None
