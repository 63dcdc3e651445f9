"""Makes an old state safe to run: it does not know what was sent, spent or revoked since."""

import secrets
from dataclasses import replace

from ...supervisor.model.enums import Action, Delivery
from ...supervisor.model.watch import Watch
from . import watches
from .fleet import NodeRecord
from .state import Store

RESTORED_AT = "restored_at"
_ORIGIN = "first_installation"
_RECORDS_OF_WHAT_WAS_DONE = ("receipts", "orders")


def disarm(store: Store, now: float) -> None:
    db = store.db
    db.set(_ORIGIN, _origin(store))
    db.set(RESTORED_AT, now)
    # Messages' keys come from it and a row's number, which a chat may have seen since.
    db.set("installation", secrets.token_hex(8))
    db.forget("metrics_token_hash")
    db.execute("UPDATE inbox SET message = NULL")
    db.execute("DELETE FROM buttons WHERE json_extract(command, '$.renew')")
    db.execute("UPDATE outbox SET repeat = 1 WHERE state = 'queued'")
    for watch in store.watches.all():
        if watch.remote is None:
            _disarm_watch(watch)
            db.execute(
                "UPDATE watches SET checkpoint = ? WHERE host = ? AND thread_id = ?",
                (watches.dump(watch).decode(), watch.host, watch.thread_id),
            )


def _disarm_watch(watch: Watch) -> None:
    watch.grant.since = 0
    watch.holds = [hold for hold in watch.holds if hold.action is not Action.STEER]
    for write in watch.writes:
        if write.in_flight and write.action is Action.ABORT:  # a start would finish it
            write.delivery, write.why = Delivery.UNKNOWN, "gap"


def _origin(store: Store) -> str:
    return store.db.get(_ORIGIN) or store.installation


def merge(store: Store, later: Store) -> bool:
    """Keeps what the replaced state knows of keys, handles and nodes, if it descends from this."""
    if _origin(store) != _origin(later):
        return False
    db = store.db
    for table in _RECORDS_OF_WHAT_WAS_DONE:
        for row in later.db.execute(f"SELECT * FROM {table}"):
            db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(row))})", row)
    for row in later.db.execute("SELECT channel, event, at FROM inbox"):
        db.execute("INSERT OR IGNORE INTO inbox (channel, event, at) VALUES (?, ?, ?)", row)
    db.set("last_handle", max(each.db.get("last_handle") or 0 for each in (store, later)))
    for node in later.roster.all():
        # How far its log is applied goes with the threads, which are the backup's.
        old = store.roster.get(node.id) or NodeRecord(node.id, node.salt)
        store.roster.save(replace(node, epoch=old.epoch, applied=old.applied, mark=old.mark))
    return True


def unapprove_nodes(store: Store) -> list[str]:
    """Any of them may have been revoked since."""
    approved = [node for node in store.roster.all() if node.approved]
    for node in approved:
        store.roster.save(replace(node, asks=[], approved=[]))
    return [node.id for node in approved]
