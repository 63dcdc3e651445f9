"""What became of a write. Nothing here ever sends again or refunds a grant."""

from ..model.commands import Write
from ..model.enums import Action, Delivery, Failure, Source, TurnStatus
from ..model.observations import Snapshot
from ..model.step import Event, Receipt, Step
from ..model.watch import AttemptEnd

DEADLINE = 600
_WAIT_IN_A_TURN = (Action.STEER, Action.ABORT)  # for a command to end, or for the next hook


def settle(step: Step, write: Write, delivery: Delivery, why: str = "") -> None:
    if not _is_news(write, delivery):
        return
    write.delivery = delivery
    _report(step, write, why)
    if delivery in (Delivery.NOT_DELIVERED, Delivery.UNKNOWN):
        _reopen(step, write)
    elif delivery is Delivery.DELIVERED:
        _delivered(step, write)


def _report(step: Step, write: Write, why: str) -> None:
    write.why = why
    step.note(Event.DELIVERY, id=write.id, action=write.action, delivery=write.delivery, why=why)
    step.effects.append(Receipt(write))


def _delivered(step: Step, write: Write) -> None:
    watch, turn = step.watch, step.watch.turn
    if write.answer and write.answer.request.mid_turn:
        watch.requests.pop(write.answer.request.key, None)
    if write.sent_as is Action.STEER and write.caller.person:
        watch.forget_repeats(step.now)
    if write.hold and write.hold.skill:
        watch.attempt.skills.append(write.hold.skill.name.casefold())
    if write.action is Action.ABORT:
        for earlier in watch.writes:
            earlier.dismissed |= earlier.delivery is Delivery.UNKNOWN
    if write.sent_as is Action.CONTINUE and turn and turn.id != write.turn and turn.person_messages:
        step.note(Event.JOINED, id=write.id)


def _is_news(write: Write, delivery: Delivery) -> bool:
    if delivery is write.delivery:
        return False
    if delivery is Delivery.ACCEPTED:  # the host's reply may come after the proof
        return write.delivery is Delivery.RESERVED
    if write.delivery is Delivery.DELIVERED:  # only an answer can turn out to have lost a race
        return write.sent_as is Action.ANSWER and delivery is Delivery.NOT_DELIVERED
    return delivery is not Delivery.UNKNOWN or write.in_flight


def _reopen(step: Step, write: Write) -> None:
    """Reopen the pages that a lost write had closed, with fresh buttons."""
    watch = step.watch
    if write.action is Action.ABORT and watch.attempt.end is AttemptEnd.ABORTED:
        watch.attempt.end = None
        if watch.turn and watch.running:
            watch.turn.handled = False
    for page in watch.pages.values():
        if page.id in write.pages and page.outcome:
            page.outcome, page.answers, page.revision = None, (), page.revision + 1
            step.redraw(page)


def turn_ended(step: Step, turn_id: str) -> None:
    """The turn's unread steers are lost, unless its host died, perhaps while storing one."""
    turn = step.watch.turn
    cut = turn is not None and turn.id == turn_id and turn.failure is Failure.CUT
    fate = (Delivery.UNKNOWN, "cut") if cut else (Delivery.NOT_DELIVERED, "turn_ended")
    for write in step.watch.writes:
        # Only Codex's record shows each steer that was read. Elsewhere a crash loses the proof.
        unread = step.watch.source is Source.CODEX or write.delivery is Delivery.ACCEPTED
        if write.sent_as is Action.STEER and write.turn == turn_id and unread:
            settle(step, write, *fate)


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
    """Settle the writes that were in flight when the link broke, once the thread has been read."""
    watch = step.watch
    for write in watch.writes:
        same_turn = write.turn == watch.turn_id and watch.in_sight
        queued = write.delivery is Delivery.ACCEPTED and write.sent_as in _WAIT_IN_A_TURN
        if write.in_flight and not (queued and same_turn):
            settle(step, write, Delivery.UNKNOWN, "gap")


def check_deadlines(step: Step) -> None:
    for write in step.watch.writes:
        open_ended = write.in_flight or (write.awaits_acknowledgement and not write.dismissed)
        if open_ended and not write.why and not step.defer_until(write.at + DEADLINE):
            _report(step, write, "overdue" if write.in_flight else "unacknowledged")


def give_up(step: Step) -> None:
    """Nothing will tell what became of a write to a thread that is no longer watched."""
    for write in step.watch.writes:
        settle(step, write, Delivery.UNKNOWN, "unwatched")
