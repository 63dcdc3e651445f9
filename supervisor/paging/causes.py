"""What is material on a thread right now. Pages follow from this list, never from events."""

from collections.abc import Iterator

from ..model.commands import WATCHDOG, Write
from ..model.enums import Action, Delivery, Failure, Sight, State, TurnStatus, Verdict
from ..model.pages import Cause, PageKind
from ..model.requests import APPROVALS, Request, RequestKind
from ..model.step import Step
from ..model.watch import AttemptEnd
from ..model.work import Phase
from ..writing import gates, grants

LOST_GRACE = 5  # a daemon that restarts is back, and has picked its turns up, within this
_ACCOUNT_WIDE = (Failure.USAGE_LIMIT, Failure.LOGIN, Failure.ACCOUNT)

_FOR_VERDICT: dict[Verdict | None, PageKind] = {
    Verdict.VERIFIED: PageKind.VERIFIED,
    Verdict.NEEDS_REVIEW: PageKind.REVIEW,
    Verdict.FAILED: PageKind.REJECTED,
}
_FITTING = {
    PageKind.APPROVAL: (Action.ANSWER, Action.ABORT),
    PageKind.INPUT: (Action.ANSWER, Action.ABORT),
    PageKind.QUESTION: (Action.ANSWER, Action.CONTINUE),
    PageKind.HANDOFF: (Action.APPROVE_HANDOFF,),
    PageKind.FAILED: (Action.CONTINUE,),
    PageKind.STALLED: (Action.STEER, Action.ABORT),
    PageKind.LOOP: (Action.STEER, Action.ABORT),
    PageKind.ENDED: (Action.CONTINUE,),
    PageKind.REJECTED: (Action.CONTINUE,),
}


def standing(step: Step) -> list[Cause]:
    if not step.watch.watched:
        return []
    return [*_requests(step), *_holds(step), *_breaches(step), *_turn(step), *_writes(step)]


def offers(step: Step, cause: Cause) -> tuple[Action, ...]:
    """What a person could do about it. A spent grant counts, since they can renew it."""
    request = cause.request
    answerable = request and (request.deniable or request.takes_words) and not request.keyboard_only
    return tuple(
        action
        for action in _fitting(step, cause)
        if grants.usable(step, action)
        and gates.NEEDS[cause.sent_as(action)] in step.capabilities
        and (gates.opens_an_attempt(action, cause.sent_as(action)) or not step.watch.attempt.end)
        and (action is not Action.ANSWER or answerable)
    )


def _fitting(step: Step, cause: Cause) -> tuple[Action, ...]:
    if cause.kind is PageKind.BREACH:
        steers = (Action.STEER,) if step.watch.state is State.PROGRESSING else ()
        return (*steers, Action.ABORT) if step.watch.running else ()
    if cause.kind is PageKind.LOOP and not (step.watch.running or step.watch.goal_active):
        return (Action.ABORT,)  # it is a sub-agent's, and no turn is there to steer
    if cause.request and not cause.request.blocking:
        return (Action.ANSWER,)
    if cause.hold and cause.hold.action is Action.CONTINUE:
        return Action.APPROVE_HANDOFF, Action.CONTINUE
    return _FITTING.get(cause.kind, ())


def _kind(request: Request) -> PageKind:
    if request.kind in APPROVALS:
        return PageKind.APPROVAL
    in_words = request.kind in (RequestKind.QUESTION, RequestKind.MESSAGE)
    return PageKind.QUESTION if in_words else PageKind.INPUT


def _requests(step: Step) -> Iterator[Cause]:
    end = step.watch.end
    for request in step.watch.requests.values():
        key, asks = f"request:{request.key}", request.kind is RequestKind.QUESTION
        detail = end.why if end and asks else request.kind
        ended = request.mid_turn and not step.watch.running
        yield Cause(key, _kind(request), step.now, detail, request=request, turn_ended=ended)


def _holds(step: Step) -> Iterator[Cause]:
    for hold in step.watch.holds:
        yield Cause(f"hold:{hold.id}", PageKind.HANDOFF, step.now, hold=hold, prompt=not hold.why)


def _breaches(step: Step) -> Iterator[Cause]:
    for reason, breach in step.watch.guard.breaches.items():
        key, paths = breach.key(reason), "\n".join(breach.paths)
        yield Cause(key, PageKind.BREACH, breach.since, reason, paths, count=breach.total)


def _turn(step: Step) -> Iterator[Cause]:
    watch, turn = step.watch, step.watch.turn
    lost, host = f"unseen:{watch.turn_id}", f"lost:{watch.link}"
    if watch.sight is Sight.UNRESPONSIVE:
        yield Cause(lost, PageKind.LOST, watch.sight_since, watch.sight)
    elif watch.sight is Sight.HOST_LOST and watch.running:
        yield Cause(
            lost, PageKind.LOST, watch.sight_since, watch.sight, grace=LOST_GRACE, shared=host
        )
    if turn is None:
        return
    if loop := watch.repeats.loop:
        yield Cause(loop.key, PageKind.LOOP, step.now, loop.kind, loop.text, count=loop.times)
    if (stall := watch.stall) and stall.exhausted and stall.cause != "aborted":
        key = f"stalled:{turn.id}:{stall.since}"
        yield Cause(key, PageKind.STALLED, stall.since, stall.cause, action=stall.stopped)
    end = turn.end if step.moment.contract else None
    if turn.handled or turn.ended_at is None or (end and end.phase is not Phase.SETTLED):
        return
    why = end.why if end else "background_work" if turn.waits else ""
    grace = step.moment.policy.stall if why == "background_work" else 0
    if end and end.verification:
        kind, receipt = (
            _FOR_VERDICT.get(end.verdict, PageKind.ENDED),
            end.verification,
        )
        key = f"{kind}:{end.id}"
        yield Cause(
            key, kind, turn.ended_at, why, turn.last_words, verification=receipt, grace=grace
        )
    elif turn.failure is Failure.CUT:
        key, shared = f"lost:{turn.id}", f"cut:{watch.link}"
        yield Cause(
            key, PageKind.FAILED, turn.ended_at, Failure.CUT, grace=LOST_GRACE, shared=shared
        )
    elif turn.status is TurnStatus.FAILED:
        failure = turn.failure or Failure.OTHER
        shared = f"{failure}:{watch.link}" if failure in _ACCOUNT_WIDE else None
        key = f"failed:{turn.id}"
        yield Cause(key, PageKind.FAILED, turn.ended_at, failure, turn.last_words, shared=shared)
    elif turn.status is TurnStatus.COMPLETED and f"last-words:{turn.id}" not in watch.requests:
        yield Cause(
            f"ended:{turn.id}", PageKind.ENDED, turn.ended_at, why, turn.last_words, grace=grace
        )


def _writes(step: Step) -> Iterator[Cause]:
    for write in step.watch.writes:
        by_watchdog = write.caller == WATCHDOG
        if write.dismissed or (by_watchdog and write.action is Action.STEER):
            continue  # the stall's own page covers the watchdog's steer
        if (
            write.why == "overtaken"
            and not write.caller.person
            and write.turn != step.watch.turn_id
        ):
            continue  # a person's input wins over automation, which is no news to them
        if write.why:
            detail = f"{write.delivery}:{write.why}"
            yield Cause(
                f"write:{write.id}",
                PageKind.UNDELIVERED,
                step.now,
                detail,
                action=write.action,
                prompt=write.caller.person,
            )
        elif by_watchdog and write.delivery is Delivery.DELIVERED:
            yield Cause(f"write:{write.id}", PageKind.STALLED, write.at, "aborted")
        elif _stopped_by_an_agent(step, write):
            yield Cause(f"write:{write.id}", PageKind.ENDED, write.at, "agent_abort")


def _stopped_by_an_agent(step: Step, write: Write) -> bool:
    """Only a person can start it again, and none of them asked for this."""
    stands = write is step.watch.writes[-1] and step.watch.attempt.end is AttemptEnd.ABORTED
    return write.caller.another_agent and stands and write.delivery is Delivery.DELIVERED
