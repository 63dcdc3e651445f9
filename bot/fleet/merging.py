"""Merges a thread's reports into one, which holds only what its latest state does not supersede."""

from ...adapters.fleet.messages import LoggedEffect, Update

STALE = 300  # seconds, after which a page that has closed is not worth sending
MOST_HISTORY = 200  # log lines, receipts and closed pages of one thread


def merged(earlier: Update | None, later: Update, now: float) -> Update:
    """The result closes each page that the gateway may have, and posts each that is still open."""
    assert later.watch
    updates = [earlier, later] if earlier else [later]
    since, missed = updates[0].since or updates[0].at, any(each.missed for each in updates)
    latest: dict[object, LoggedEffect] = {}
    for update in updates:
        for effect in update.effects:
            about = effect.page or effect.write
            key = (effect.kind, about.id) if about else object()
            latest.pop(key, None)
            latest[key] = effect if effect.at else effect.model_copy(update={"at": update.at})

    still_open = {page.id for page in later.watch.open_pages}
    needed, history = set[object](), list[object]()
    for key, effect in latest.items():
        if (page := effect.page) is None:
            history.append(key)
        elif effect.kind == "remind":
            if page.id in still_open and ("post", page.id) not in latest:
                needed.add(key)
        elif page.id in still_open or (effect.kind == "edit" and page.cause.since <= since):
            needed.add(key)
        elif effect.at > now - STALE:
            history.append(key)
    needed.update(history[-MOST_HISTORY:])
    missed |= any(each.kind == "post" and key not in needed for key, each in latest.items())
    effects = tuple(effect for key, effect in latest.items() if key in needed)
    return Update(at=later.at, watch=later.watch, effects=effects, since=since, missed=missed)
