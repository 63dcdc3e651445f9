"""The checks that every write must pass, whether a person or automation asks for it.

There are four gates. The last is the grant: a count, for each action and thread, of the writes that
the watch rule allows.
"""

from collections.abc import Mapping

from ..model.commands import Caller
from ..model.enums import (
    Action,
    Capability,
    Delivery,
    ErrorCode,
    Gate,
    GateProblem,
    GrantProblem,
    Refusal,
    Sight,
    State,
    Verdict,
)
from ..model.policy import Condition
from ..model.step import Event, Step
from ..model.watch import AttemptEnd

NEEDS = {
    Action.STEER: Capability.STEER,
    Action.ABORT: Capability.ABORT,
    Action.CONTINUE: Capability.START_TURN,
    Action.ANSWER: Capability.ANSWER,
    Action.REVIEW: Capability.REVIEW,
    Action.SEND_HANDOFF: Capability.STEER,
    Action.SEND_DELTA: Capability.STEER,
    Action.APPROVE_HANDOFF: Capability.STEER,  # with nothing held; a hold brings its own action
}
ALLOWED_IN = {
    Action.STEER: (State.PROGRESSING,),
    Action.ABORT: (State.PROGRESSING, State.ATTENTION, State.IDLE, State.FAILED),
    Action.CONTINUE: (State.IDLE, State.FAILED),
    Action.ANSWER: (State.ATTENTION,),
    Action.REVIEW: (State.IDLE,),
}
RENEWABLE = (GrantProblem.EXPIRED, GrantProblem.SPENT)

GateCause = GateProblem | GrantProblem | Sight | AttemptEnd


def missing_gates(
    step: Step, action: Action, sent_as: Action, caller: Caller
) -> dict[Gate, GateCause]:
    """Every gate that is shut, each with its cause."""
    ended = None if caller.person and opens_an_attempt(action, sent_as) else step.watch.attempt.end
    causes: dict[Gate, GateCause | None] = {
        Gate.CAPABILITY: _capability_problem(step, sent_as),
        Gate.LEASE: None if step.moment.holds_lease() else GateProblem.NO_LEASE,
        Gate.OPERATION: ended if step.watch.watched else GateProblem.UNWATCHED,
        Gate.AUTHORIZATION: grant_problem(step, action),
    }
    if action is Action.SEND_DELTA and step.watch.source.inferred:
        causes[Gate.CAPABILITY] = GateProblem.NOT_OFFERED  # a screen garbles the acknowledgement
    return {gate: cause for gate, cause in causes.items() if cause}


def require_gates(step: Step, action: Action, sent_as: Action, caller: Caller) -> None:
    refuse_for(missing_gates(step, action, sent_as, caller))


def refuse_for(missing: Mapping[Gate, GateCause]) -> None:
    if missing:
        raise Refusal(ErrorCode.GATE_VIOLATION, "gates", missing=list(missing), causes=missing)


def require_grant(step: Step, action: Action) -> None:
    """The gates for what needs no agent at this moment."""
    causes = {
        Gate.LEASE: None if step.moment.holds_lease() else GateProblem.NO_LEASE,
        Gate.AUTHORIZATION: grant_problem(step, action),
    }
    refuse_for({gate: cause for gate, cause in causes.items() if cause})


def require_ready(step: Step, action: Action, sent_as: Action, caller: Caller) -> None:
    """The thread's state must suit the write, and no earlier write may hold the slot."""
    watch, state, allowed = step.watch, step.watch.state, ALLOWED_IN[sent_as]
    # A question that holds up no turn does not keep the agent from being told something else.
    message = Action.STEER if watch.running else Action.CONTINUE
    beside_a_question = sent_as is message and state is State.ATTENTION and not watch.blocked
    # Only a person's `continue` passes the gates of a finished attempt. It opens the next.
    reopens = sent_as is Action.CONTINUE and state is State.TERMINAL
    if not (state in allowed or beside_a_question or reopens):
        raise Refusal(ErrorCode.WRONG_STATE, "state", state=state, allowed=allowed)

    if (pending := watch.pending) and action.usually_sent_as is not Action.ANSWER:
        overrides = action is Action.ABORT or (action is Action.STEER and not pending.caller.person)
        if not (caller.person and overrides):
            facts = {"id": pending.id, "action": pending.action, "delivery": pending.delivery}
            raise Refusal(ErrorCode.INTERVENTION_PENDING, "slot", pending=facts)


def require_may_interrupt(step: Step, action: Action, caller: Caller) -> None:
    """All the checks for a handoff or a delta, which go into the running turn as a steer does."""
    require_gates(step, action, Action.STEER, caller)
    require_ready(step, action, Action.STEER, caller)
    if not caller.person:
        require_nobody_present(step)
    require_news(step)


def require_nobody_present(step: Step) -> None:
    if step.defer_while_present():
        raise Refusal(ErrorCode.NOT_WARRANTED, "person_present")


def require_news(step: Step) -> None:
    """Something must have happened on the thread since the last steer that reached it."""
    sent = (w for w in reversed(step.watch.writes) if w.delivery is not Delivery.NOT_DELIVERED)
    last = next((write for write in sent if write.sent_as is Action.STEER), None)
    if last and last.transitions == step.watch.transitions:
        raise Refusal(ErrorCode.NOT_WARRANTED, "no_new_transition")


def opens_an_attempt(action: Action, sent_as: Action) -> bool:
    """Whether a person may use this write to go on after an attempt has ended."""
    by_a_person = (Action.CONTINUE, Action.ANSWER, Action.INSTRUCT)
    return sent_as is Action.CONTINUE and action in by_a_person


def out_of_reach(step: Step, action: Action) -> bool:
    """Whether waiting would not help: the source cannot do it, or the agent has exited."""
    return _capability_problem(step, action) in (GateProblem.NOT_OFFERED, GateProblem.EXITED)


def _capability_problem(step: Step, action: Action) -> GateCause | None:
    watch = step.watch
    if not step.moment.attached:
        return GateProblem.DETACHED
    if not watch.in_sight:
        return watch.sight
    if NEEDS[action] not in step.moment.capabilities:
        return GateProblem.NOT_OFFERED
    if NEEDS[action] in watch.lacks:
        return GateProblem.EXITED if watch.sight is Sight.UNLOADED else GateProblem.OUT_OF_REACH
    return None


# ---- grants ----


def grant_left(step: Step, action: Action) -> int:
    return max(0, step.moment.rule.allow.get(action, 0) - step.watch.grant.spent.get(action, 0))


def grant_expires_at(step: Step) -> float:
    return step.watch.grant.since + step.moment.rule.expires


def grant_problem(step: Step, action: Action) -> GrantProblem | None:
    rule = step.moment.rule
    if not rule.allow.get(action):
        return GrantProblem.NOT_GRANTED
    if not all(_holds(step, condition) for condition in rule.conditions.get(action, ())):
        return GrantProblem.UNMET
    return _run_out(step, action)


def granted(step: Step, action: Action) -> bool:
    """Whether the action is granted. A spent or expired grant counts, as it can be renewed."""
    return grant_problem(step, action) in (None, *RENEWABLE)


def charge_grant(step: Step, action: Action) -> None:
    spent = step.watch.grant.spent
    spent[action] = spent.get(action, 0) + 1


def renew_grant(step: Step, by: str) -> list[Action]:
    """Restore what is spent or expired, and leave the rest as it is."""
    renewed = [a for a, count in step.moment.rule.allow.items() if count and _run_out(step, a)]
    if renewed:
        grant = step.watch.grant
        if step.now >= grant_expires_at(step):
            grant.since = step.now
        grant.spent = {action: n for action, n in grant.spent.items() if action not in renewed}
        step.note(Event.RENEWED, actions=renewed, by=by)
    return renewed


def _holds(step: Step, condition: Condition) -> bool:
    watch = step.watch
    return {
        Condition.STALLED: watch.stall is not None,
        Condition.BREACH: bool(watch.guard.breaches),
        Condition.CHECK_FAILED: watch.verdict is Verdict.FAILED,
        Condition.CONTRACT: step.moment.contract is not None,
        Condition.AWAY: step.moment.presence.away,
    }[condition]


def _run_out(step: Step, action: Action) -> GrantProblem | None:
    if step.now >= grant_expires_at(step):
        return GrantProblem.EXPIRED
    return None if grant_left(step, action) else GrantProblem.SPENT
