"""When an agent's hook is kept waiting for the bot, and when its agent must be stopped."""

from ..acceptance import turn_ends
from ..model.commands import Write
from ..model.enums import Action, GrantProblem
from ..model.step import Step
from ..model.watch import AttemptEnd, Watch
from ..writing import gates


def _granted(step: Step, action: Action) -> bool:
    """Whether the rule allows the action. A spent grant counts, since a person can renew it."""
    open_to_writes = step.watch.watched and not step.watch.attempt.end
    return open_to_writes and gates.grant_problem(step, action) is not GrantProblem.NOT_GRANTED


def _away(step: Step) -> bool:
    return step.moment.presence.away and not step.defer_while_present()


def for_answer(step: Step, only_when_away: bool) -> bool:
    return _granted(step, Action.ANSWER) and (_away(step) or not only_when_away)


def for_baseline(step: Step) -> bool:
    return isinstance(turn_ends.wanted_job(step), turn_ends.TakeBaseline)


def for_instruction(step: Step) -> bool:
    """Whether to hold the hook of an ended turn. Once it returns, nothing reaches the agent."""
    watch, end = step.watch, step.watch.end
    if any(write.in_flight and write.sent_as is Action.CONTINUE for write in watch.writes):
        return True
    if end and end.phase.under_way:
        return _granted(step, Action.CONTINUE) and not step.defer_while_present()
    replies = (Action.ANSWER, Action.CONTINUE, Action.APPROVE_HANDOFF)
    may_reply = any(_granted(step, action) for action in replies)
    return watch.waits_on_a_person and _away(step) and may_reply


def standing_abort(watch: Watch, unbidden: bool) -> Write | None:
    """Return this turn's abort, or an earlier turn's if no person began this one (`unbidden`)."""
    if watch.attempt.end is not AttemptEnd.ABORTED:
        return None
    aborts = [write for write in watch.writes if write.action is Action.ABORT]
    return aborts[-1] if aborts and (unbidden or aborts[-1].turn == watch.turn_id) else None
