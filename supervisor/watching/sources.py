"""Picks one source for a thread that several can see, so that nothing pages twice."""

from dataclasses import replace

from ..model.enums import Sight, Source, TurnStatus
from ..model.observations import Snapshot, TurnReport
from ..model.step import Event, Step
from ..model.watch import Watch

# For a thread first seen after its agent began work, whose files must not pass as the owner's.
UNSEEN_TURN = TurnReport("unseen", TurnStatus.INTERRUPTED, acted=True)


def own_turn_id(watch: Watch) -> str | None:
    """The agent's id for the turn. Hooks add `+N` each time that they continue it."""
    return watch.turn_id and watch.turn_id.partition("+")[0]


def outranks(source: Source, watch: Watch, snapshot: Snapshot) -> bool:
    """Whether `source`, which took the snapshot, should replace the watch's present source."""
    if source is Source.CODEX:
        return snapshot.sight is Sight.LIVE  # it holds the thread's lock
    if watch.source is Source.CODEX and watch.sight is Sight.LIVE:
        return False
    if source is not Source.TRANSCRIPT:
        return True
    # A transcript can only be read, so it gets what no other source sees at work.
    turn = snapshot.turn
    resumed = bool(turn and turn.status is TurnStatus.RUNNING and turn.id != own_turn_id(watch))
    if watch.source is not Source.CODEX:  # its process has ended, and the next runs no hooks
        return resumed and watch.sight in (Sight.UNLOADED, Sight.GONE)
    return watch.sight is Sight.FOREIGN or (watch.sight is Sight.UNLOADED and resumed)


def handed_over(step: Step) -> None:
    watch = step.watch
    watch.lacks, watch.pid = (), None
    if watch.sight is Sight.FOREIGN:  # its turn was only a guess
        watch.turn, watch.sight = None, Sight.LIVE
    elif watch.source is Source.CODEX:
        _use_own_turn_id(watch)
    step.note(Event.SOURCE, source=watch.source)


def _use_own_turn_id(watch: Watch) -> None:
    """Drop the hooks' `+N`, or the daemon's report of the turn would look new and page again."""
    old, new = watch.turn_id, own_turn_id(watch)
    if not (watch.turn and old and new) or old == new:
        return
    watch.turn.id, watch.earlier = new, None
    if watch.work.baseline_for == old:
        watch.work.baseline_for = new
    requests = [replace(r, key=r.key.replace(old, new)) for r in watch.requests.values()]
    watch.requests = {request.key: request for request in requests}
    watch.pages = {key.replace(old, new): page for key, page in watch.pages.items()}
