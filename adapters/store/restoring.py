"""Makes a restored state safe to run. It does not know what was sent, spent or revoked since."""

import secrets
from dataclasses import replace

from ...supervisor.model.enums import Action, Delivery
from ...supervisor.model.watch import Watch
from . import watches
from .fleet import NodeRecord
from .state import Store

RESTORED_AT = "restored_at"
_ORIGIN = "first_installation"


def disarm(store: Store, now: float) -> None:
    """Ends every grant, and drops what would otherwise be done a second time."""
    db = store.db
    db.set(_ORIGIN, _origin(store))
    db.set(RESTORED_AT, now)
    # A message's key is this id and a row's number, and a chat may have seen those numbers since.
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
    """Copies used keys, handles and nodes from the replaced state, if both have one origin."""
    if _origin(store) != _origin(later):
        return False
    db = store.db
    for table in ("receipts", "orders"):
        for row in later.db.execute(f"SELECT * FROM {table}"):
            db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(row))})", row)
    for row in later.db.execute("SELECT channel, event, at FROM inbox"):
        db.execute("INSERT OR IGNORE INTO inbox (channel, event, at) VALUES (?, ?, ?)", row)
    db.set("last_handle", max(each.db.get("last_handle") or 0 for each in (store, later)))
    for node in later.roster.all():
        # The threads come from the backup, so the position in the node's log must too.
        old = store.roster.get(node.id) or NodeRecord(node.id, node.salt)
        store.roster.save(replace(node, epoch=old.epoch, applied=old.applied, mark=old.mark))
    return True


def unapprove_nodes(store: Store) -> list[str]:
    """Withdraws every approval, since any node may have been revoked after the backup."""
    approved = [node for node in store.roster.all() if node.approved]
    for node in approved:
        store.roster.save(replace(node, asks=[], approved=[]))
    return [node.id for node in approved]
