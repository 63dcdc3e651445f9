"""The one gate path. People and automation pass it alike, and nothing is supplied by them."""

from ..model.commands import Caller
from ..model.enums import Action, Capability, Delivery, ErrorCode, Gate, Refusal, Sight, State
from ..model.step import Step
from . import grants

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


def missing_gates(step: Step, action: Action, sent_as: Action, caller: Caller) -> dict[Gate, str]:
    """Every gate that does not hold, each with the name of its cause."""
    causes = {
        Gate.CAPABILITY: _incapable(step, sent_as),
        Gate.LEASE: None if step.moment.holds_lease() else "no_lease",
        Gate.OPERATION: _settled(step, action, sent_as, caller),
        Gate.AUTHORIZATION: grants.lack(step, action),
    }
    if action is Action.SEND_DELTA and step.watch.source.inferred:
        causes[Gate.CAPABILITY] = "not_offered"  # a screen garbles the acknowledgement
    return {gate: cause for gate, cause in causes.items() if cause}


def require_gates(step: Step, action: Action, sent_as: Action, caller: Caller) -> None:
    refuse_for(missing_gates(step, action, sent_as, caller))


def refuse_for(missing: dict[Gate, str]) -> None:
    if missing:
        raise Refusal(ErrorCode.GATE_VIOLATION, "gates", missing=list(missing), causes=missing)


def require_state(step: Step, action: Action) -> None:
    watch = step.watch
    state = watch.state
    message = Action.STEER if watch.running else Action.CONTINUE
    if action is message and state is State.ATTENTION and not watch.blocked:
        return  # what it asks holds no turn up, so it can be told something else
    if action is Action.CONTINUE and state is State.TERMINAL:
        return  # only a person gets here, and opens the next attempt
    if state not in ALLOWED_IN[action]:
        raise Refusal(ErrorCode.WRONG_STATE, "state", state=state, allowed=ALLOWED_IN[action])


def require_slot(step: Step, action: Action, caller: Caller) -> None:
    pending = step.watch.pending
    if pending is None or action is Action.ANSWER:
        return
    passes = action is Action.ABORT or (action is Action.STEER and not pending.caller.person)
    if not (caller.person and passes):
        raise Refusal(
            ErrorCode.INTERVENTION_PENDING,
            "slot",
            pending={"id": pending.id, "action": pending.action, "delivery": pending.delivery},
        )


def require_news(step: Step) -> None:
    """Something must have happened on the thread since the last write that reached it."""
    sent = (w for w in reversed(step.watch.writes) if w.delivery is not Delivery.NOT_DELIVERED)
    last = next((write for write in sent if write.sent_as is Action.STEER), None)
    if last and last.transitions == step.watch.transitions:
        raise Refusal(ErrorCode.NOT_WARRANTED, "no_new_transition")


def opens_an_attempt(action: Action, sent_as: Action) -> bool:
    """If it is a person's, and the last attempt has ended."""
    return sent_as is Action.CONTINUE and action in (Action.CONTINUE, Action.ANSWER)


def out_of_reach(step: Step, action: Action) -> bool:
    """Whether waiting would not help: the source cannot do it, or the agent has exited."""
    return _incapable(step, action) in ("not_offered", "exited")


def _incapable(step: Step, action: Action) -> str | None:
    if not step.moment.attached:
        return "detached"
    if not step.watch.in_sight:
        return step.watch.sight
    if NEEDS[action] not in step.moment.capabilities:
        return "not_offered"
    if NEEDS[action] in step.watch.lacks:
        return "exited" if step.watch.sight is Sight.UNLOADED else "out_of_reach"
    return None


def _settled(step: Step, action: Action, sent_as: Action, caller: Caller) -> str | None:
    if not step.watch.watched:
        return "unwatched"
    if opens_an_attempt(action, sent_as) and caller.person:
        return None
    return step.watch.attempt.end
