"""Turns a command into a reserved write. Nothing else makes a `Write`."""

from dataclasses import replace

from ..model.commands import SUPERVISOR, Caller, Command, Hold, Write
from ..model.enums import Action, ErrorCode, Gate, Reason, Refusal, Source
from ..model.pages import Outcome, Page, PageKind, Resolution
from ..model.requests import (
    APPROVALS,
    APPROVE,
    ASK_AGAIN,
    SAY_WHY,
    Answer,
    Request,
    RequestKind,
    as_denial,
    read_answer,
)
from ..model.step import Event, Receipt, Send, Step
from ..model.task import TaskPhase
from ..model.verbs import Verb
from ..model.watch import AttemptEnd, Watch
from ..model.work import Bounds, Decision, HandoffInstruction, Phase
from . import deltas, gates, other_agents

KEPT_WRITES = 4

_CLOSES = {
    Action.STEER: {PageKind.LOOP},
    Action.ABORT: set(PageKind) - {PageKind.UNDELIVERED, PageKind.TASK},
    Action.CONTINUE: {
        PageKind.ENDED,
        PageKind.FAILED,
        PageKind.QUESTION,
        PageKind.REJECTED,
        PageKind.HANDOFF,
    },
}


def reserve(step: Step, command: Command, caller: Caller, readable: bool = False) -> Write | None:
    """Pass the gates and take the slot, or raise `Refusal`.

    `readable` says that the caller was shown all that the command's page asks for.
    Returns None for an answer that leaves further questions open: nothing is sent yet.
    """
    watch, action = step.watch, Action(command.verb)
    page = watch.page(command.page)
    sent_as = page.cause.sent_as(action) if page else action.usually_sent_as
    _require_fresh(watch, command, page)
    if watch.task and watch.task.phase is not TaskPhase.STARTED and not watch.running:
        raise Refusal(
            ErrorCode.WRONG_STATE, "task_state", task=watch.task.id, phase=watch.task.phase
        )
    if caller.another_agent:
        other_agents.require_a_person_where_due(step, command, page)
    if command.renew:
        gates.renew_grant(step, caller.name)
    gates.require_gates(step, action, sent_as, caller)
    if command.verb.decides_a_page and not (page and page.takes(action)):
        raise Refusal(ErrorCode.WRONG_STATE, "nothing_open", state=watch.state)
    if (action, sent_as) == (Action.ANSWER, Action.STEER):
        _require_a_listening_turn(watch)
    gates.require_ready(step, action, sent_as, caller)
    if caller.another_agent:
        gates.require_nobody_present(step)
    if caller.another_agent and action is Action.STEER:
        gates.require_news(step)
    if action is Action.STEER and command.text and not step.moment.rule.steer_notes:
        raise Refusal(ErrorCode.NOT_WARRANTED, "notes_off")
    if action is Action.APPROVE_HANDOFF and not readable:
        raise Refusal(ErrorCode.NOT_WARRANTED, "not_readable")

    reason = command.reason or Reason.USER_REQUEST
    write = _draft(step, action, sent_as, reason, caller, command.key)
    if action in (Action.STEER, Action.INSTRUCT):
        write.note = command.text
    elif action is Action.CONTINUE and caller.person:
        write.instruction = _unsent_instruction(watch)
    elif action is Action.APPROVE_HANDOFF and page:
        write.hold = page.cause.hold
    elif page and (request := page.cause.request) and action.usually_sent_as is Action.ANSWER:
        if request.dangers and command.text == ASK_AGAIN:
            page.asked_again = True
        elif request.takes_reason and command.text == SAY_WHY:
            page.wants_reason = True
        else:
            write.answer = _answer(watch, page, request, command, readable)
        if not (write.answer and write.answer.finished):
            page.answers = write.answer.values if write.answer else ()
            page.revision += 1
            step.redraw(page)
            return None
    return _commit(step, write, page)


def _answer(watch: Watch, page: Page, request: Request, command: Command, readable: bool) -> Answer:
    if command.verb is Verb.APPROVE_FOR_THREAD:
        return replace(read_answer(request, (), APPROVE, readable), for_thread=True)
    # Codex takes the reason as a steer, which reaches no sub-agent and withdraws other requests.
    others = (each for each in watch.requests.values() if each.holds_turn)
    if watch.source is Source.CODEX and (
        request.origin != watch.thread_id or any(each.key != request.key for each in others)
    ):
        request = replace(request, takes_reason=False)
    typed = as_denial(command.text) if page.wants_reason else command.text
    return read_answer(request, page.answers, typed, readable)


def reserve_instruction(step: Step, action: Action, instruction: HandoffInstruction) -> None:
    """Reserve what the supervisor has decided to send. The write's reason cites the decision."""
    sent_as, reason = instruction.sent_as, f"{instruction.decision}:{instruction.decision_id}"
    gates.require_gates(step, action, sent_as, SUPERVISOR)
    gates.require_ready(step, action, sent_as, SUPERVISOR)
    write = _draft(step, action, sent_as, reason, SUPERVISOR, nonce=instruction.id)
    write.instruction = instruction
    _commit(step, write)


def reserve_start(step: Step, text: str) -> None:
    """Reserve the message that starts a task, or starts it again."""
    gates.require_gates(step, Action.START, Action.CONTINUE, SUPERVISOR)
    gates.require_ready(step, Action.START, Action.CONTINUE, SUPERVISOR)
    write = _draft(step, Action.START, Action.CONTINUE, "task", SUPERVISOR)
    write.instruction = HandoffInstruction(write.id, "", Decision.CONTINUE, "start", text, step.now)
    _commit(step, write)


def reserve_handoff(step: Step, hold: Hold, caller: Caller, key: str | None) -> None:
    gates.require_may_interrupt(step, Action.SEND_HANDOFF, caller)
    write = _draft(step, Action.SEND_HANDOFF, Action.STEER, "skill_handoff", caller, key)
    write.hold = hold
    _commit(step, write)


def reserve_delta(step: Step, command: Command, caller: Caller) -> Write:
    delta = deltas.build(step, command.text, caller.person)
    _require_fresh(step.watch, command, None)
    if command.renew and caller.person:
        gates.renew_grant(step, caller.name)
    gates.require_may_interrupt(step, Action.SEND_DELTA, caller)
    write = _draft(step, Action.SEND_DELTA, Action.STEER, delta.relation, caller, command.key)
    write.delta = delta
    return _commit(step, write)


def _draft(
    step: Step,
    action: Action,
    sent_as: Action,
    reason: str,
    caller: Caller,
    key: str | None = None,
    nonce: str | None = None,
) -> Write:
    nonce, turn = nonce or step.moment.new_id(), step.watch.turn_id
    key = key or nonce
    return Write(f"tw-{nonce}", action, sent_as, reason, key, nonce, caller, step.now, turn)


def kept_writes(watch: Watch) -> list[Write]:
    """The one that took the ended turn's instruction stays too, or that would seem unsent."""
    older, recent = watch.writes[:-KEPT_WRITES], watch.writes[-KEPT_WRITES:]
    due = watch.end and watch.end.instruction
    return [*(w for w in older if _unfinished(w) or (due and w.instruction == due)), *recent]


def _unsent_instruction(watch: Watch) -> HandoffInstruction | None:
    """The instruction that a limit or a hold kept back, which a person's `continue` sends."""
    instruction = watch.end.instruction if watch.end else None
    if instruction is None or instruction.sent_as is not Action.CONTINUE:
        return None
    return None if any(write.instruction == instruction for write in watch.writes) else instruction


def _require_a_listening_turn(watch: Watch) -> None:
    if watch.blocked:  # Codex withdraws an open request when a message comes into its turn
        raise Refusal(ErrorCode.WRONG_STATE, "blocked_first", state=watch.state)
    if watch.turn and watch.turn.tentative and not watch.goal_active:
        raise Refusal(ErrorCode.WRONG_STATE, "owners_command", state=watch.state)


def _require_fresh(watch: Watch, command: Command, page: Page | None) -> None:
    """The turn and the page that the caller was looking at must still be current."""
    stale = command.turn not in (None, watch.turn_id)
    if command.page is not None:
        stale |= page is None or page.settled or command.revision not in (None, page.revision)
    if stale:
        raise Refusal(ErrorCode.WRONG_STATE, "stale", state=watch.state)


def _commit(step: Step, write: Write, answered: Page | None = None) -> Write:
    watch, rule = step.watch, step.moment.rule
    write.transitions = watch.transitions
    left = gates.grant_left(step, write.action)
    gates.charge_grant(step, write.action)
    if gates.opens_an_attempt(write.action, write.sent_as):
        watch.open_attempt()
    counted = (watch.tally.interventions, watch.attempt.interventions)
    for counts in counted if write.action is not Action.START else ():
        counts[write.action] = counts.get(write.action, 0) + 1
    if write.sent_as in (Action.CONTINUE, Action.REVIEW):
        _leave_last_turn(watch, write)
    if write.action is Action.ABORT:
        _end_attempt(watch)
    if write.hold in watch.holds:
        watch.holds.remove(write.hold)

    what = _resolution(write)
    for page in watch.pages.values():
        if (page is answered and (write.answer or write.hold)) or _closes(write, page):
            page.quiet = None
            step.close(page, Outcome(what, write.caller.name))
            write.pages.append(page.id)

    watch.writes = [*kept_writes(watch), write]
    step.note(
        Event.INTERVENTION,
        write.caller,
        id=write.id,
        action=write.action,
        what=what,
        reason=write.reason,
        key=write.key,
        user=write.caller.user,
        decision="send",
        fingerprint=write.fingerprint,
        gates=dict.fromkeys(Gate, True),
        remainingBefore=left,
        remainingAfter=left - 1,
        allowed=list(rule.allow),
        conditions=list(rule.conditions.get(write.action, ())),
        grantExpiresAt=gates.grant_expires_at(step),
        **({"note": write.note} if write.note else {}),
    )
    step.effects += [Send(write), Receipt(write)]
    return write


def _closes(write: Write, page: Page) -> bool:
    if page.cause.kind is PageKind.BREACH and not (write.caller.person and page.seen_at):
        return False  # that would accept the changes, which takes a person who knows of them
    action = write.action.usually_sent_as
    if action is Action.CONTINUE and page.cause.mid_turn:
        return False  # it can still be answered in the next turn
    return page.cause.kind in _CLOSES.get(action, ()) and not page.outcome


def _unfinished(write: Write) -> bool:
    needs_attention = bool(write.why or write.awaits_acknowledgement) and not write.dismissed
    return write.in_flight or needs_attention


def _leave_last_turn(watch: Watch, write: Write) -> None:
    """Drop what was still to be done about the last turn, since this write starts the next."""
    watch.work.in_review = write.sent_as is Action.REVIEW
    if write.caller.person and not write.hold:
        watch.work.bounds, watch.goal_paused = Bounds(), False
    watch.holds.clear()
    if watch.end and watch.deciding:
        watch.end.phase = Phase.HANDED_OFF


def _end_attempt(watch: Watch) -> None:
    watch.attempt.end = AttemptEnd.ABORTED
    watch.holds.clear()
    watch.drop_questions()
    for write in watch.writes:
        # The abort loses a waiting steer on purpose. Its receipt says so, and no page is needed.
        write.dismissed |= write.in_flight and write.sent_as is Action.STEER
        write.dismissed |= write.awaits_acknowledgement
    if watch.turn:
        watch.turn.handled = True


def _resolution(write: Write) -> Resolution | Action:
    if (answer := write.answer) is None or answer.for_thread:
        return write.action
    if not answer.approve:
        sent_back = answer.values and answer.request.kind is RequestKind.PLAN
        return Resolution.SENT_BACK if sent_back else Resolution.DENIED
    return Resolution.APPROVED if answer.request.kind in APPROVALS else Resolution.ANSWERED
