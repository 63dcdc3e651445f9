"""What became of a write. Nothing here ever sends again or refunds a grant."""

from ..model.commands import Write
from ..model.enums import Action, Delivery, TurnStatus
from ..model.observations import Snapshot
from ..model.step import Receipt, Send, Step
from ..model.watch import AttemptEnd
from ..paging import reconciling
from ..watching import loops

DEADLINE = 600


def settle(step: Step, write: Write, delivery: Delivery, why: str = "") -> None:
    if not _is_news(write, delivery):
        return
    write.delivery, write.why = delivery, why
    step.note("delivery", id=write.id, action=write.action, delivery=delivery, why=why)
    step.effects.append(Receipt(write))
    if delivery in (Delivery.NOT_DELIVERED, Delivery.UNKNOWN):
        _reopen(step, write)
    if delivery is Delivery.DELIVERED and write.answer and write.answer.request.mid_turn:
        step.watch.requests.pop(write.answer.request.key, None)
    if delivery is Delivery.DELIVERED and write.sent_as is Action.STEER and write.caller.person:
        loops.reset(step)
    if delivery is Delivery.DELIVERED and write.hold and write.hold.skill:
        step.watch.attempt.skills.append(write.hold.skill.name.casefold())
    if delivery is Delivery.DELIVERED and write.action is Action.ABORT:
        for earlier in step.watch.writes:
            earlier.dismissed |= earlier.delivery is Delivery.UNKNOWN
    if delivery is Delivery.DELIVERED and write.sent_as is Action.CONTINUE:
        turn = step.watch.turn
        if turn and turn.id != write.turn and turn.person_messages:
            step.note("joined", id=write.id)


def _is_news(write: Write, delivery: Delivery) -> bool:
    if delivery is write.delivery:
        return False
    if delivery is Delivery.ACCEPTED:  # the host's reply may come after the proof
        return write.delivery is Delivery.RESERVED
    if write.delivery is Delivery.DELIVERED:  # only an answer can turn out to have lost a race
        return write.sent_as is Action.ANSWER and delivery is Delivery.NOT_DELIVERED
    return delivery is not Delivery.UNKNOWN or write.in_flight


def _reopen(step: Step, write: Write) -> None:
    """What the write was to deal with needs a person again, with fresh buttons."""
    watch = step.watch
    if write.action is Action.ABORT and watch.attempt.end is AttemptEnd.ABORTED:
        watch.attempt.end = None
        if watch.turn and watch.running:
            watch.turn.handled = False
    for page in watch.pages.values():
        if page.id in write.pages and page.outcome:
            page.outcome, page.answers, page.revision = None, (), page.revision + 1
            reconciling.refresh(step, page)


def turn_ended(step: Step, turn_id: str) -> None:
    """A steer lives only in the host's memory, so one that is unread by now is lost."""
    for write in step.watch.writes:
        if write.sent_as is Action.STEER and write.turn == turn_id:
            settle(step, write, Delivery.NOT_DELIVERED, "turn_ended")


def request_replayed(step: Step, key: str) -> None:
    for write in step.watch.writes:
        if write.answer and write.answer.request.key == key and write.delivery is Delivery.UNKNOWN:
            settle(step, write, Delivery.NOT_DELIVERED, "still_asked")


def look_for(step: Step, snapshot: Snapshot) -> None:
    for write in step.watch.writes:
        if write.id in snapshot.write_ids:
            settle(step, write, Delivery.DELIVERED)
    if snapshot.turn and snapshot.turn.status is not TurnStatus.RUNNING:
        turn_ended(step, snapshot.turn.id)


def recover(step: Step) -> None:
    """After a gap and one look at the thread, close what the gap left open."""
    watch = step.watch
    for write in watch.writes:
        if not write.in_flight:
            continue
        same_turn = write.turn == watch.turn_id and watch.in_sight
        if write.action is Action.ABORT and same_turn:
            step.effects.append(Send(write))  # its steps are safe to finish, for that turn only
        elif not (
            write.sent_as is Action.STEER and write.delivery is Delivery.ACCEPTED and same_turn
        ):
            settle(step, write, Delivery.UNKNOWN, "gap")


def check_deadlines(step: Step) -> None:
    for write in step.watch.writes:
        open_ended = write.in_flight or (write.awaits_acknowledgement and not write.dismissed)
        if open_ended and not write.why and step.reached(write.at + DEADLINE):
            write.why = "overdue" if write.in_flight else "unacknowledged"
            step.note(
                "delivery", id=write.id, action=write.action, delivery=write.delivery, why=write.why
            )
            step.effects.append(Receipt(write))
