"""All tables of one state folder."""

from pathlib import Path

from .database import Database
from .fleet import Orders, Roster, Uplink
from .inbox import Buttons, Inbox
from .journal import Journal
from .outbox import Outbox
from .watches import StoredWatches


class Store:
    def __init__(self, path: Path) -> None:
        self.db = db = Database(path)
        self.installation: str = db.get("installation")
        self.watches = StoredWatches(db)
        self.journal = Journal(db)
        self.outbox = Outbox(db)
        self.inbox = Inbox(db)
        self.roster, self.uplink, self.orders = Roster(db), Uplink(db), Orders(db)
        self.buttons = Buttons(db, self.installation)
