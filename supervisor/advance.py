"""What follows from any change to a watch, or from time alone."""

from . import breaches, checkpoints, delivery, handoffs, paging, set_back, watchdog
from .step import Step


def advance(step: Step) -> None:
    if step.watch.watched:
        set_back.bring_to_the_present(step)
        watchdog.check(step)
        handoffs.note_gaps(step)
        handoffs.lapse_needless(step)
        breaches.forgive_settled(step)
        checkpoints.check(step)
        delivery.check_deadlines(step)
    paging.reconcile(step)
