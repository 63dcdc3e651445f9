"""What follows from any change to a watch, or from time alone."""

from ..acceptance import breaches, turn_ends
from ..model.step import Step
from ..paging import reconciling
from ..writing import delivery, handoffs
from . import clock_changes, watchdog


def advance(step: Step) -> None:
    if step.watch.watched:
        clock_changes.bring_to_the_present(step)
        watchdog.check(step)
        handoffs.note_gaps(step)
        handoffs.lapse_needless(step)
        breaches.forgive_settled(step)
        turn_ends.check(step)
        delivery.check_deadlines(step)
    reconciling.reconcile(step)
