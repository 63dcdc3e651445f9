"""From a command to a reservation: the only place that makes a `Write`."""

from dataclasses import replace

from ..model.commands import SUPERVISOR, Caller, Command, Hold, Write
from ..model.enums import Action, ErrorCode, Gate, Reason, Refusal
from ..model.pages import Outcome, Page, PageKind
from ..model.requests import APPROVALS, Answer, read_answer
from ..model.step import Receipt, Send, Step
from ..model.watch import AttemptEnd
from ..model.work import Bounds, HandoffInstruction, Phase
from ..paging import reconciling
from ..watching import endings
from . import deltas, gates, grants, other_agents

KEPT_WRITES = 4

_SETTLES = {
    Action.STEER: frozenset({PageKind.LOOP}),
    Action.ABORT: frozenset(PageKind) - {PageKind.UNDELIVERED},
    Action.CONTINUE: frozenset(
        {PageKind.ENDED, PageKind.FAILED, PageKind.QUESTION, PageKind.REJECTED, PageKind.HANDOFF}
    ),
}


def reserve(step: Step, command: Command, caller: Caller, readable: bool = False) -> Write | None:
    """Pass the gates and take the slot, or raise `Refusal`.

    `readable` says that the caller was shown all that the command's page asks for.
    Returns None for an answer that leaves further questions open: nothing is sent yet.
    """
    watch, action = step.watch, Action(command.verb)
    page = watch.page(command.page)
    sent_as = page.cause.sent_as(action) if page else action
    _require_fresh(step, command, page)
    if caller.another_agent:
        other_agents.require_a_person_where_due(step, command, page)
    if command.renew:
        grants.renew(step, caller.name)
    gates.require_gates(step, action, sent_as, caller)
    if action in (Action.ANSWER, Action.APPROVE_HANDOFF) and not (page and page.takes(action)):
        raise Refusal(ErrorCode.WRONG_STATE, "nothing_open", state=watch.state)
    if (action, sent_as) == (Action.ANSWER, Action.STEER):
        _require_a_listening_turn(step)
    gates.require_state(step, sent_as)
    gates.require_slot(step, action, caller)
    if caller.another_agent and step.person_present:
        raise Refusal(ErrorCode.NOT_WARRANTED, "person_present")
    if caller.another_agent and action is Action.STEER:
        gates.require_news(step)
    if action is Action.STEER and command.text and not step.moment.rule.steer_notes:
        raise Refusal(ErrorCode.NOT_WARRANTED, "notes_off")
    if action is Action.APPROVE_HANDOFF and not readable:
        raise Refusal(ErrorCode.NOT_WARRANTED, "not_readable")

    answer = None
    if action is Action.ANSWER and page and page.cause.request:
        answer = read_answer(page.cause.request, page.answers, command.text, readable)
        if not answer.finished:
            page.answers, page.revision = answer.values, page.revision + 1
            reconciling.refresh(step, page)
            return None

    nonce = step.moment.new_id()
    write = Write(
        id=f"tw-{nonce}",
        action=action,
        sent_as=sent_as,
        reason=command.reason or Reason.USER_REQUEST,
        key=command.key or nonce,
        nonce=nonce,
        caller=caller,
        at=step.now,
        turn=watch.turn_id,
        note=command.text if action is Action.STEER else "",
        answer=answer,
        hold=page.cause.hold if page and action is Action.APPROVE_HANDOFF else None,
        instruction=_unsent_instruction(step)
        if action is Action.CONTINUE and caller.person
        else None,
    )
    _commit(step, write, page)
    return write


def reserve_instruction(step: Step, action: Action, instruction: HandoffInstruction) -> None:
    """The same path for what the supervisor decided, which cites its decision as the reason."""
    gates.require_gates(step, action, instruction.sent_as, SUPERVISOR)
    gates.require_state(step, instruction.sent_as)
    gates.require_slot(step, action, SUPERVISOR)
    write = Write(
        id=f"tw-{instruction.id}",
        action=action,
        sent_as=instruction.sent_as,
        reason=f"{instruction.decision}:{instruction.decision_id}",
        key=instruction.id,
        nonce=instruction.id,
        caller=SUPERVISOR,
        at=step.now,
        turn=step.watch.turn_id,
        instruction=instruction,
    )
    _commit(step, write, None)


def require_way_clear(step: Step, action: Action, caller: Caller) -> None:
    """For a handoff or a delta, which go into the running turn as a steer does."""
    gates.require_gates(step, action, Action.STEER, caller)
    gates.require_state(step, Action.STEER)
    gates.require_slot(step, action, caller)
    if not caller.person and step.person_present:
        raise Refusal(ErrorCode.NOT_WARRANTED, "person_present")
    gates.require_news(step)


def reserve_handoff(step: Step, hold: Hold, caller: Caller, key: str | None) -> None:
    require_way_clear(step, Action.SEND_HANDOFF, caller)
    write = _into_the_turn(step, Action.SEND_HANDOFF, "skill_handoff", caller, key)
    _commit(step, replace(write, hold=hold), None)


def reserve_delta(step: Step, command: Command, caller: Caller) -> Write:
    delta = deltas.build(step, command.text, caller.person)
    _require_fresh(step, command, None)
    if command.renew and caller.person:
        grants.renew(step, caller.name)
    require_way_clear(step, Action.SEND_DELTA, caller)
    write = _into_the_turn(step, Action.SEND_DELTA, delta.relation, caller, command.key)
    write.delta = delta
    _commit(step, write, None)
    return write


def _into_the_turn(step: Step, action: Action, why: str, caller: Caller, key: str | None) -> Write:
    nonce, turn = step.moment.new_id(), step.watch.turn_id
    return Write(
        f"tw-{nonce}", action, Action.STEER, why, key or nonce, nonce, caller, step.now, turn
    )


def _unsent_instruction(step: Step) -> HandoffInstruction | None:
    """What a bound or a hold kept back. A person's `continue` sends it, failure and all."""
    end = step.watch.end
    instruction = end.instruction if end else None
    if instruction is None or instruction.sent_as is not Action.CONTINUE:
        return None
    sent = any(write.instruction == instruction for write in step.watch.writes)
    return None if sent else instruction


def _require_a_listening_turn(step: Step) -> None:
    watch = step.watch
    if watch.blocked:  # Codex withdraws an open request when a message comes into its turn
        raise Refusal(ErrorCode.WRONG_STATE, "blocked_first", state=watch.state)
    if watch.turn and watch.turn.tentative and not watch.goal_active:
        raise Refusal(ErrorCode.WRONG_STATE, "owners_command", state=watch.state)


def _require_fresh(step: Step, command: Command, page: Page | None) -> None:
    overtaken = command.turn is not None and command.turn != step.watch.turn_id
    if command.page is not None:
        overtaken |= page is None or page.settled or command.revision not in (None, page.revision)
    if overtaken:
        raise Refusal(ErrorCode.WRONG_STATE, "stale", state=step.watch.state)


def _commit(step: Step, write: Write, bound: Page | None) -> None:
    watch = step.watch
    write.transitions = watch.transitions
    before = grants.remaining(step, write.action)
    grants.charge(step, write.action)
    if gates.opens_an_attempt(write.action, write.sent_as):
        watch.open_attempt()
    for counts in (watch.tally.interventions, watch.attempt.interventions):
        counts[write.action] = counts.get(write.action, 0) + 1
    if write.sent_as in (Action.CONTINUE, Action.REVIEW):
        _hand_over(step, write)
    if write.action is Action.ABORT:
        _end_attempt(step)
    if write.hold in watch.holds:
        watch.holds.remove(write.hold)

    for page in watch.pages.values():
        answered = page is bound and (write.answer or write.hold)
        if answered or _settles(write, page):
            page.outcome = Outcome(_outcome(write.action, write.answer), write.caller.name)
            page.quiet = None
            write.pages.append(page.id)
            reconciling.refresh(step, page)

    watch.writes = [
        earlier
        for age, earlier in enumerate(reversed(watch.writes))
        if age < KEPT_WRITES or earlier.in_flight or _stands(earlier)
    ][::-1]
    watch.writes.append(write)
    step.note(
        "intervention",
        id=write.id,
        action=write.action,
        what=_outcome(write.action, write.answer),
        reason=write.reason,
        key=write.key,
        by=write.caller.name,
        channel=write.caller.channel,
        user=write.caller.user,
        decision="send",
        fingerprint=write.fingerprint,
        gates=dict.fromkeys(Gate, True),
        remainingBefore=before,
        remainingAfter=before - 1,
        allowed=list(step.moment.rule.allow),
        conditions=list(step.moment.rule.conditions.get(write.action, ())),
        grantExpiresAt=grants.expires_at(step),
    )
    step.effects += [Send(write), Receipt(write)]


def _settles(write: Write, page: Page) -> bool:
    if page.cause.kind is PageKind.BREACH and not (write.caller.person and page.seen_at):
        return False  # that would accept the changes, which takes a person who knows of them
    if write.action is Action.CONTINUE and page.cause.request and page.cause.request.mid_turn:
        return False  # it can still be answered in the next turn
    return page.cause.kind in _SETTLES.get(write.action, ()) and not page.outcome


def _stands(write: Write) -> bool:
    return bool(write.why or write.awaits_acknowledgement) and not write.dismissed


def _hand_over(step: Step, write: Write) -> None:
    """A turn is about to start, so nothing else is to be done about the last."""
    watch = step.watch
    watch.work.in_review = write.sent_as is Action.REVIEW
    if write.caller.person and not write.hold:
        watch.work.bounds, watch.goal_paused = Bounds(), False
    watch.holds.clear()
    if watch.end and watch.end.phase is not Phase.SETTLED:
        watch.end.phase = Phase.HANDED_OFF


def _end_attempt(step: Step) -> None:
    watch = step.watch
    watch.attempt.end = AttemptEnd.ABORTED
    watch.holds.clear()
    endings.withdraw(watch)
    for write in watch.writes:
        # The abort loses a waiting steer on purpose. Its receipt says so, and that is enough.
        write.dismissed |= write.in_flight and write.sent_as is Action.STEER
        write.dismissed |= write.awaits_acknowledgement
    if watch.turn:
        watch.turn.handled = True


def _outcome(action: Action, answer: Answer | None) -> str:
    if answer is None:
        return action
    if not answer.approve:
        return "sent_back" if answer.values else "denied"
    return "approved" if answer.request.kind in APPROVALS else "answered"
