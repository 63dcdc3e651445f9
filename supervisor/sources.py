"""Which source follows a thread that several can see. One watch, and so one page, results."""

from .observations import Snapshot
from .step import Step
from .vocabulary import Sight, Source, TurnStatus
from .watch import Watch


def outranks(source: Source, watch: Watch, snapshot: Snapshot) -> bool:
    """Whether `source`, which has just seen this, should take the watch from its present one."""
    if source is Source.CODEX:
        return snapshot.sight is Sight.LIVE  # it holds the thread's lock
    if watch.source is Source.CODEX and watch.sight is Sight.LIVE:
        return False
    if source is not Source.TRANSCRIPT:
        return True
    # A transcript can only be read, so it gets what no other source sees at work.
    turn = snapshot.turn
    resumed = bool(turn and turn.status is TurnStatus.RUNNING and turn.id != watch.turn_id)
    return watch.source is Source.CODEX and (
        watch.sight is Sight.FOREIGN or (watch.sight is Sight.UNLOADED and resumed)
    )


def handed_over(step: Step) -> None:
    watch = step.watch
    watch.lacks, watch.pid = (), None
    if watch.sight is Sight.FOREIGN:  # its turn was only a guess
        watch.turn, watch.sight = None, Sight.LIVE
    step.note("source", source=watch.source)
