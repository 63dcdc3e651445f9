"""All tables of one state folder."""

from pathlib import Path

from .checkpoints import Checkpoints
from .database import Database
from .fleet import Orders, Roster, Uplink
from .inbox import Buttons, Inbox
from .journal import Journal
from .outbox import Outbox


class Store:
    def __init__(self, path: Path) -> None:
        self.db = db = Database(path)
        self.installation: str = db.get("installation")
        self.checkpoints = Checkpoints(db)
        self.journal = Journal(db)
        self.outbox = Outbox(db)
        self.inbox = Inbox(db)
        self.roster, self.uplink, self.orders = Roster(db), Uplink(db), Orders(db)
        self.buttons = Buttons(db, self.installation)
