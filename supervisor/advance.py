"""What follows from any change to a watch, or from time alone."""

from . import checkpoints, delivery, paging, watchdog
from .step import Step


def advance(step: Step) -> None:
    if step.watch.watched:
        watchdog.check(step)
        checkpoints.check(step)
        delivery.check_deadlines(step)
    paging.reconcile(step)
